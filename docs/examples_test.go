package docs_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/internal/refdoc/doctest"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/jobspec/objects"
	"github.com/drover/drover/jobspec/validate"
)

func TestEveryHCLExampleIsValid(t *testing.T) {
	checked, dir := 0, t.TempDir()
	for _, page := range doctest.Pages(t) {
		for _, code := range page.Code {
			if code.Language != "hcl" {
				continue
			}
			checked++
			if err := checkExample(dir, page.Path, code.Text); err != nil {
				t.Errorf("%s:%d: no reader takes this example:\n%v", page.Path, code.Line, err)
			}
		}
	}
	test.Positive(t, checked)
}

func TestWrongExamplesAreCaught(t *testing.T) {
	for _, wrong := range []string{
		`update { auto_promote = true }`,
		`update { canaries = 1 }`,
		`restart { mode = "never" }`,
		`task "t" { driver = "docker" }`,
		`config { imag = "nginx:1.27" }`,
		`job "j" {}`,
		"job \"j\" {\n group \"g\" {}\n}",
		`client { enable = true }`,
		`limits { max_sessions = 1 }`,
		`namespace "default" { policy = "all" }`,
		`type = "host"` + "\nsize = 1",
		`colour = "red"`,
		`server { ... }`,
	} {
		test.Error(t, checkExample(t.TempDir(), "README.md", wrong), test.Sprint(wrong))
	}
}

// checkExample passes a text that some reader takes. On a page about one kind of file, it must be of that kind.
func checkExample(dir, page, text string) error {
	readers := []struct {
		kind string
		read func(string) error
	}{
		{"a job", checkJobPart},
		{"agent configuration", func(text string) error { return checkAgentConfig(dir, text) }},
		{"an ACL policy", func(text string) error { _, err := acl.Parse(text); return err }},
		{"a volume", checkVolume},
		{"a namespace", parsedBy(objects.ParseNamespace, validate.Namespace)},
		{"a node pool", parsedBy(objects.ParseNodePool, validate.NodePool)},
		{"a variable", parsedBy(objects.ParseVariable, checkVariable)},
	}
	switch page {
	case "docs/reference/job.md", "docs/reference/drivers.md":
		readers = readers[:1]
	case "docs/reference/agent.md":
		readers = readers[1:2]
	}
	var errs []error
	for _, reader := range readers {
		err := reader.read(text)
		if err == nil {
			return nil
		}
		errs = append(errs, fmt.Errorf("as %s: %.400s", reader.kind, strings.Join(strings.Fields(err.Error()), " ")))
	}
	return errors.Join(errs...)
}

func parsedBy[T any](parse func(string, []byte) (T, error), check func(T) error) func(string) error {
	return func(text string) error {
		object, err := parse("example.hcl", []byte(text))
		if err != nil {
			return err
		}
		return check(object)
	}
}

func checkVariable(v *api.Variable) error {
	if len(v.Items) == 0 {
		return errors.New("it has no items")
	}
	return nil
}

func checkVolume(text string) error {
	kind, err := objects.VolumeType("example.hcl", []byte(text))
	if err != nil {
		return err
	} else if kind == api.CSIVolumeTypeHost {
		_, err = objects.ParseHostVolume("example.hcl", []byte(text))
		return err
	}
	return parsedBy(objects.ParseCSIVolume, func(v *api.CSIVolume) error { _, err := validate.CSIVolume(v); return err })(text)
}

// checkAgentConfig adds the least that an agent needs. A misspelt key is only a warning in some blocks, and fails here.
func checkAgentConfig(dir, text string) error {
	base, example := filepath.Join(dir, "base.hcl"), filepath.Join(dir, "example.hcl")
	const least = `data_dir = "/var/lib/drover"
		server { enabled = true }
		client { enabled = true }
		tls { ca_file = "ca.pem" cert_file = "cert.pem" key_file = "key.pem" }`
	if err := errors.Join(os.WriteFile(base, []byte(least), 0o644), os.WriteFile(example, []byte(text), 0o644)); err != nil {
		return err
	}
	warnings, err := config.Validate([]string{base, example})
	for _, warning := range warnings {
		if strings.Contains(warning, "unknown key") || strings.Contains(warning, "no effect in this version") {
			err = errors.Join(err, errors.New(warning))
		}
	}
	return err
}

// checkJobPart admits a whole job, or else a part in each place where it could stand.
func checkJobPart(text string) error {
	body, err := parseBody(text)
	if err != nil {
		return err
	}
	text = withWork(text, body)
	if body, err = parseBody(text); err != nil {
		return err
	}
	var outside string
	has := map[string]bool{}
	for name := range body.Attributes {
		has[name] = true
	}
	for _, block := range slices.Backward(body.Blocks) {
		has[block.Type] = true
		if r := block.Range(); slices.Contains([]string{"variable", "variables", "locals"}, block.Type) {
			outside, text = outside+text[r.Start.Byte:r.End.Byte]+"\n", text[:r.Start.Byte]+text[r.End.Byte:]
		}
	}
	if has["job"] {
		return admitJob(outside + text)
	}
	var nearest error
	for _, job := range jobsAround(text, has) {
		err := admitJob(outside + job)
		if err == nil {
			return nil
		}
		// In the wrong place the parser does not know the part, which says less than any other error.
		if nearest == nil || strings.Contains(nearest.Error(), "Unsupported") && !strings.Contains(err.Error(), "Unsupported") {
			nearest = err
		}
	}
	return nearest
}

const (
	leastConfig = "config { command = \"true\" }\n"
	leastWork   = "driver = \"exec\"\n" + leastConfig
	leastTask   = "task \"filler\" {\n" + leastWork + "}\n"
)

func parseBody(text string) (*hclsyntax.Body, error) {
	file, diags := hclsyntax.ParseConfig([]byte(text), "example.hcl", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	return file.Body.(*hclsyntax.Body), nil
}

// withWork gives something to run to each group and task that a part has only to show where a block stands.
// A whole job gets nothing.
func withWork(text string, body *hclsyntax.Body) string {
	for _, block := range slices.Backward(body.Blocks) {
		holds := func(name string) bool {
			return slices.ContainsFunc(block.Body.Blocks, func(inner *hclsyntax.Block) bool { return inner.Type == name })
		}
		start := block.OpenBraceRange.End.Byte
		switch {
		case block.Type == "group" && holds("task"):
			text = withWork(text, block.Body)
		case block.Type == "group":
			text = text[:start] + "\n" + leastTask + text[start:]
		case block.Type == "task" && block.Body.Attributes["driver"] == nil && !holds("config"):
			text = text[:start] + "\n" + leastWork + text[start:]
		}
	}
	return text
}

// jobsAround puts a part into a task, a group and a job, with what each of those needs and the part lacks.
func jobsAround(part string, has map[string]bool) (jobs []string) {
	unless := func(name, text string) string {
		if has[name] {
			return ""
		}
		return text + "\n"
	}
	var groups []string
	for _, driver := range []string{"exec", "docker", "podman", "java", "raw_exec"} {
		groups = append(groups, "task \"example\" {\n"+part+unless("driver", `driver = "`+driver+`"`)+unless("config", leastConfig)+"}\n"+leastTask)
		if !has["config"] {
			break
		}
	}
	groups = append(groups, part+unless("task", leastTask))
	for _, jobType := range []string{api.JobTypeService, api.JobTypeBatch} {
		start := "job \"example\" {\n" + unless("type", `type = "`+jobType+`"`)
		for _, group := range groups {
			jobs = append(jobs, start+"group \"example\" {\n"+group+referredTo(part)+"}\n}\n")
		}
		jobs = append(jobs, start+part+unless("group", "group \"example\" {\n"+leastTask+"}")+"}\n")
	}
	return jobs
}

// referredTo declares the ports and volumes that a part uses and leaves to its group.
func referredTo(part string) (blocks string) {
	declare := map[string]string{
		"port":   "network {\nport %q {}\n}\n",
		"volume": "volume %[1]q {\ntype = \"host\"\nsource = %[1]q\n}\n",
	}
	for _, m := range regexp.MustCompile(`\b(port|volume) *= *"([a-zA-Z][\w-]*)"`).FindAllStringSubmatch(part, -1) {
		if !strings.Contains(part+blocks, fmt.Sprintf("%s %q", m[1], m[2])) {
			blocks += fmt.Sprintf(declare[m[1]], m[2])
		}
	}
	return blocks
}

// admitJob gives each variable that has no default a value, as the reader would.
func admitJob(text string) error {
	body, err := parseBody(text)
	if err != nil {
		return err
	}
	var values []string
	for _, block := range body.Blocks {
		if block.Type == "variable" && len(block.Labels) == 1 && block.Body.Attributes["default"] == nil {
			values = append(values, block.Labels[0]+"=1")
		}
	}
	parsed, err := jobspec.Parse([]byte(text), jobspec.Options{Filename: "example.hcl", Vars: values})
	if err == nil {
		_, err = admit.Job(parsed.Job, admit.Options{MemoryOversubscription: true})
	}
	return err
}
