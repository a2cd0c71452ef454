package jobspec

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

// sample is a job file with a record of what upstream makes of it.
type sample struct {
	path string
	opts Options
}

func corpus(t testing.TB) []sample {
	paths, err := filepath.Glob("testdata/jobs/*")
	must.NoError(t, err)
	must.SliceNotEmpty(t, paths)

	var samples []sample
	for _, path := range paths {
		name := filepath.Base(path)
		opts := Options{Filename: path, AllowFS: true, Strict: true, JSON: strings.HasPrefix(name, "api-")}
		if name == "variables.hcl" {
			opts.Env = []string{"NOMAD_VAR_image=from-env", "NOMAD_VAR_zone=from-env", "NOMAD_VAR_owner=a=b", "NOMAD_VAR_other=1"}
			opts.VarFiles = []string{"testdata/files/prod.vars.hcl", "testdata/files/prod.vars.json"}
			opts.Vars = []string{`image=from-flag "${a}"`, "replicas=1", "replicas=3", `tags=["b", "a"]`, "untyped=[1]", "debug=true"}
		}
		samples = append(samples, sample{path, opts})
	}
	return samples
}

func (s sample) name() string { return filepath.Base(s.path) }

func (s sample) goldenPath() string {
	return filepath.Join("testdata/golden", strings.TrimSuffix(s.name(), filepath.Ext(s.path))+".json")
}

func (s sample) parse(t testing.TB) *Result {
	result, err := Parse(read(t, s.path), s.opts)
	must.NoError(t, err)
	return result
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must.NoError(t, err)
	return data
}

func output(t testing.TB, job *api.Job) string {
	out, err := MarshalOutput(job)
	must.NoError(t, err)
	return string(out) + "\n"
}

func TestOutputMatchesUpstream(t *testing.T) {
	for _, s := range corpus(t) {
		t.Run(s.name(), func(t *testing.T) {
			must.Eq(t, string(read(t, s.goldenPath())), output(t, s.parse(t).Job))
		})
	}
}

func TestOutputReadsBackAsJSON(t *testing.T) {
	for _, s := range corpus(t) {
		golden := read(t, s.goldenPath())
		result, err := Parse(golden, Options{JSON: true})
		must.NoError(t, err)
		must.SliceEmpty(t, result.Warnings)
		must.EqJSON(t, string(golden), output(t, result.Job))
	}
}

func TestSubmissionGivesTheSameJob(t *testing.T) {
	for _, s := range corpus(t) {
		first := s.parse(t)
		opts := Options{JSON: first.Submission.Format == "json", VarText: first.Submission.Variables, AllowFS: true, Strict: true}
		for name, value := range first.Submission.VariableFlags {
			opts.Vars = append(opts.Vars, name+"="+value)
		}
		second, err := Parse([]byte(first.Submission.Source), opts)
		must.NoError(t, err)
		must.Eq(t, first.Job, second.Job)
		must.Eq(t, first.Submission, second.Submission)
	}
}

func TestWindowsFilesReadTheSame(t *testing.T) {
	for _, s := range corpus(t) {
		src := append([]byte("\uFEFF"), bytes.ReplaceAll(read(t, s.path), []byte("\n"), []byte("\r\n"))...)
		result, err := Parse(src, s.opts)
		must.NoError(t, err)
		must.Eq(t, s.parse(t), result)
	}
}

// A new version of the api module fails this until its fields are in the corpus.
func TestCorpusSetsEveryField(t *testing.T) {
	type field struct {
		of   reflect.Type
		name string
	}
	set := map[field]bool{}
	for _, s := range corpus(t) {
		text, err := json.Marshal(s.parse(t).Job)
		must.NoError(t, err)
		must.NoError(t, walkJSON(text, reflect.TypeFor[api.Job](), func(m member) {
			_, value, _ := strings.Cut(string(text[m.start:m.end]), ":")
			zero := m.typ.Kind() != reflect.Pointer && (value == `""` || value == "0" || value == "false")
			set[field{m.parent, m.name}] = set[field{m.parent, m.name}] || !m.null && !zero
		}))
	}

	var check func(of reflect.Type)
	check = func(of reflect.Type) {
		for f := range of.Fields() {
			if f.Tag.Get("hcl") == "" || f.Tag.Get("json") == "-" || newerFields[of] == f.Name {
				continue
			}
			test.True(t, set[field{of, f.Name}], test.Sprintf("no sample sets %s.%s", of, f.Name))
			if inner := blockStruct(f.Type); inner != nil {
				check(inner)
			}
		}
	}
	check(reflect.TypeFor[api.Job]())
}

func TestCorpusCallsEveryFunction(t *testing.T) {
	src := string(read(t, "testdata/jobs/functions.hcl"))
	for name := range functions(true) {
		test.RegexMatch(t, regexp.MustCompile(`\b`+name+`\(`), src, test.Sprint(name))
	}
}

func BenchmarkParse(b *testing.B) {
	src := read(b, "testdata/jobs/task.hcl")
	b.ReportAllocs()
	for b.Loop() {
		_, err := Parse(src, Options{})
		must.NoError(b, err)
	}
}
