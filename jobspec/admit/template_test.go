package admit

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestTemplateChecks(t *testing.T) {
	admit := func(edit func(*api.Template)) (*Result, error) {
		template := &api.Template{DestPath: new("local/a"), EmbeddedTmpl: new("text")}
		edit(template)
		task := &api.Task{Name: "t", Driver: "raw_exec", Config: map[string]any{"command": "true"}}
		task.Templates = []*api.Template{{DestPath: new("local/first"), SourcePath: new("local/in")}, template}
		return Job(&api.Job{ID: new("j"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{task}}}}, Options{})
	}
	data := func(text string) func(*api.Template) { return func(t *api.Template) { t.EmbeddedTmpl = &text } }

	for want, edit := range map[string]func(*api.Template){
		`template "local/a": data is not a valid template: line 2: unexpected EOF`: data("a\r\n{{ if true }}"),
		`line 3: function "nope" not defined`:                                      data("\n\n{{ nope }}"),
		"unclosed action started at line 1":                                        data("{{ key\n\n"),
		"more than 20000 actions":                                                  data(strings.Repeat("{{if 1}}", 20_001)),
		"needs data or a source":                                                   data(""),
		"cannot be combined with data":                                             func(t *api.Template) { t.SourcePath = new("x") },
		"template 2: destination is required":                                      func(t *api.Template) { t.DestPath = nil },
		"that of an earlier template":                                              func(t *api.Template) { t.DestPath = new("local/first") },
		"leads out":                                                                func(t *api.Template) { t.DestPath = new("../../x") },
		"octal mode":                                                               func(t *api.Template) { t.Perms = new("999") },
		"change_script is required":                                                func(t *api.Template) { t.ChangeMode = new("script") },
		"not a known signal":                                                       func(t *api.Template) { t.ChangeMode, t.ChangeSignal = new("signal"), new("HUP!") },
		"cannot be combined with env":                                              func(t *api.Template) { t.ChangeMode, t.Envvars = new("signal"), new(true) },
		"must not be above max":                                                    func(t *api.Template) { t.Wait = &api.WaitConfig{Min: new(time.Hour), Max: new(time.Second)} },
	} {
		_, err := admit(edit)
		test.ErrorContains(t, err, want)
	}

	for _, edit := range []func(*api.Template){
		data(`{{ range 99999999999999 }}{{ end }}{{ plugin "false" }}{{ sprig_upper (key "a") }}`),
		data(`{{- define "x" }}{{ end -}}`),
		func(t *api.Template) {
			t.EmbeddedTmpl, t.LeftDelim, t.RightDelim = new("{{ if [[ 1 ]]"), new("[["), new("]]")
		},
	} {
		result, err := admit(edit)
		must.NoError(t, err)
		must.SliceEmpty(t, result.Warnings)
	}
}
