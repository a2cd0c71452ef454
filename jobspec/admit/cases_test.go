package admit

import (
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

var update = flag.Bool("update", false, "rewrite testdata/messages.txt")

type outcome string

const (
	accepted outcome = "accepted"
	warned   outcome = "warned"
	rejected outcome = "refused"
)

type fields map[string]json.RawMessage

// jobCase is a line of testdata/cases.txt.
type jobCase struct {
	name                            string
	Job, Group, Group2, Task, Task2 fields
	Drover                          outcome
}

var durationText = regexp.MustCompile(`"@\d+[smh]"`)

func parseCase(t testing.TB, text string) (c jobCase) {
	text = durationText.ReplaceAllStringFunc(text, func(quoted string) string {
		d, err := time.ParseDuration(strings.Trim(quoted, `"@`))
		must.NoError(t, err)
		return strconv.FormatInt(int64(d), 10)
	})
	must.NoError(t, json.Unmarshal([]byte(text), &c))
	return c
}

func readCases(t *testing.T) (cases []jobCase) {
	for line := range strings.Lines(readFile(t, "testdata/cases.txt")) {
		if name, text, _ := strings.Cut(line, " "); name != "#" {
			c := parseCase(t, text)
			c.name = name
			cases = append(cases, c)
		}
	}
	return cases
}

func (c jobCase) build(t testing.TB) *api.Job {
	over := func(base map[string]any, extra fields) fields {
		merged := decode[fields](t, encode(t, base))
		maps.Copy(merged, extra)
		return merged
	}
	task := func(name string, extra fields) fields {
		return over(map[string]any{"Name": name, "Driver": "raw_exec", "Config": map[string]any{"command": "true"}}, extra)
	}
	tasks := []fields{task("t", c.Task)}
	if c.Task2 != nil {
		tasks = append(tasks, task("u", c.Task2))
	}
	groups := []fields{over(map[string]any{"Name": "g", "Tasks": tasks}, c.Group)}
	if c.Group2 != nil {
		groups = append(groups, over(map[string]any{"Name": "h", "Tasks": []fields{task("t", nil)}}, c.Group2))
	}
	return decode[*api.Job](t, encode(t, over(map[string]any{"ID": "j", "TaskGroups": groups}, c.Job)))
}

// jobWith builds a job from text in the form of testdata/cases.txt.
func jobWith(t testing.TB, text string) *api.Job { return parseCase(t, text).build(t) }

func admitted(t testing.TB, job *api.Job, opts Options) *Result {
	t.Helper()
	result, err := Job(job, opts)
	must.NoError(t, err)
	return result
}

func refusal(t testing.TB, job *api.Job, opts Options) *Refusal {
	t.Helper()
	result, err := Job(job, opts)
	must.Nil(t, result)
	r, ok := errors.AsType[*Refusal](err)
	must.True(t, ok)
	return r
}

func encode(t testing.TB, v any) string {
	data, err := json.Marshal(v)
	must.NoError(t, err)
	return string(data)
}

func decode[T any](t testing.TB, text string) (v T) {
	must.NoError(t, json.Unmarshal([]byte(text), &v))
	return v
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	must.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func equalsFile(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		must.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	must.Eq(t, readFile(t, path), text, must.Sprint("if the change is meant, run: go test ./jobspec/admit -update"))
}

func TestMessages(t *testing.T) {
	var text strings.Builder
	for _, c := range readCases(t) {
		list := func(kind string, messages []string) {
			for _, message := range messages {
				text.WriteString(c.name + "\t" + kind + "\t" + message + "\n")
			}
		}
		result, err := Job(c.build(t), Options{})
		if r, ok := errors.AsType[*Refusal](err); ok {
			list("error", r.Problems)
			list("warning", r.Warnings)
		} else {
			list("warning", result.Warnings)
		}
	}
	equalsFile(t, "testdata/messages.txt", text.String())
}
