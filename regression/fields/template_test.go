package fields

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

var templateProofs = []proof{
	{field: "WaitConfig.Max", task: watching(noop, block("wait", `min = "8s"`, `max = "«8s¦1h»"`)), script: starts,
		before: setVariable("old"), then: steps(started, keepChanging), see: rendered, want: `«\d+¦old»`},
	{field: "WaitConfig.Min", task: watching(noop, block("wait", `min = "«1ms¦1h»"`, `max = "1h"`)), script: starts, before: setVariable("old"), then: change, see: rendered, want: "«new¦old»"},
	{field: "Template.Once", task: watching(noop, "«once = true¦»"), script: starts, before: setVariable("old"), then: change, see: rendered, want: "«old¦new»"},
	{field: "Template.ChangeMode", task: watching(noSplay, `«change_mode = "signal"¦»`, `change_signal = "SIGHUP"`), script: listens, before: setVariable("old"), then: change, see: printed, want: "started «HUP¦started»"},
	{field: "Template.ChangeSignal", task: watching(noSplay, `change_mode = "signal"`, `change_signal = "«SIGUSR1¦SIGHUP»"`), script: listens, before: setVariable("old"), then: change, see: printed, want: "started «USR1¦HUP»"},
	{field: "Template.Splay", task: watching(`splay = "«0s¦100000h»"`), script: starts, before: setVariable("old"), then: change, see: both(rendered, printed), want: "new started« started¦»"},
	{field: "RestartPolicy.RenderTemplates", group: noReschedule + restart("attempts = 1", `delay = "1ms"`, "«render_templates = true¦»"), task: template(`data = "fresh"`),
		script: "cat local/file; echo; echo spoilt > local/file; exit 1", see: printed, want: "fresh «fresh¦spoilt»"},

	{field: "ChangeScript.Command", task: changeScript(`command = "«mkdir¦touch»"`, `args = ["@DIR/made"]`, atOnce), script: "until [ -e @DIR/made ]; do sleep 0.2; done; stat -c %F @DIR/made", see: printed, want: "«directory¦regular empty file»"},
	{field: "ChangeScript.Args", task: changeScript(`command = "/bin/sh"`, `args = ["-c", "echo «one¦two» >> @DIR/out"]`, atOnce), see: printed, want: "«one¦two»"},
	{field: "ChangeScript.RunOnFirstRender", task: changeScript(`command = "/bin/sh"`, `args = ["-c", "echo script >> @DIR/out"]`, "«"+atOnce+"¦»"), script: starts, see: sorted(printed), want: "«script ¦»started"},
	{field: "ChangeScript.FailOnError", group: neverRetried, task: changeScript(`command = "/bin/false"`, atOnce, "«fail_on_error = true¦»"), see: statuses, want: "«failed¦running»"},
	{field: "ChangeScript.Timeout", group: neverRetried, task: changeScript(`command = "/bin/sleep"`, `args = ["600"]`, atOnce, "fail_on_error = true", `timeout = "«10ms¦1h»"`), see: statuses, want: "«failed¦running»"},

	{field: "Template.EmbeddedTmpl", task: template(`data = "{{ add 1 «1¦2» }}"`), script: "cat local/file", see: printed, want: "«2¦3»"},
	{field: "Template.SourcePath", group: block(`task "other"`, `lifecycle { hook = "prestart" }`, shell("echo '{{ 1 }}' > ../alloc/one; echo '{{ 2 }}' > ../alloc/two")),
		task: template(`source = "../alloc/«one¦two»"`), script: "cat local/file", see: printed, want: "«1¦2»"},
	{field: "Template.DestPath", task: block("template", `data = "text"`, `destination = "local/«one¦two»"`), script: "grep -r . local", see: printed, want: "local/«one¦two»:text"},
	{field: "Template.Perms", task: template(`data = "text"`, `«perms = "0750"¦»`), script: "stat -c %a local/file", see: printed, want: "«750¦644»"},
	{field: "Template.LeftDelim", task: template(`data = "[[ 1 }}"`, `«left_delimiter = "[["¦»`), script: "cat local/file", see: printed, want: `«1¦\[\[ 1 }}»`},
	{field: "Template.RightDelim", task: template(`data = "{{ 1 }} }}}"`, `right_delimiter = "«}} }¦}}»"`), script: "cat local/file", see: printed, want: "«1}}¦1 }}}»"},
	{field: "Template.Envvars", task: template(`data = "K=v"`, "«env = true¦»"), script: "echo k=$K", see: printed, want: "k=«v¦»"},
	{field: "Template.ErrMissingKey", group: neverRetried, task: template("data = \"{{ (parseJSON `{}`).absent }}\"", "«error_on_missing_key = true¦»"), script: "true", see: statuses, want: "«failed¦complete»"},
}

const (
	noop    = `change_mode = "noop"`
	noSplay = `splay = "0s"`
	atOnce  = "run_on_first_render = true"
)

var (
	rendered = allocFile("main/local/file")
	change   = steps(started, setVariable("new"))
)

func template(lines ...string) string {
	return block("template", append(lines, `destination = "local/file"`)...)
}

// watching is a template of the job's variable.
func watching(lines ...string) string {
	return template(append(lines, "data = \"{{ with nomadVar `nomad/jobs/@ID` }}{{ .key }}{{ end }}\"")...)
}

func changeScript(lines ...string) string {
	return template(`data = "text"`, `change_mode = "script"`, noSplay, block("change_script", lines...))
}

func (r *run) putVariable(value string) error {
	_, _, err := r.API().Variables().Create(&api.Variable{Path: "nomad/jobs/" + r.id, Items: api.VariableItems{"key": value}}, nil)
	return err
}

func setVariable(value string) step {
	return func(r *run) { must.NoError(r.t, r.putVariable(value)) }
}

// keepChanging leaves the variable no quiet for the rest of the test.
func keepChanging(r *run) {
	go func() {
		for i := 0; r.t.Context().Err() == nil; i++ {
			_ = r.putVariable(fmt.Sprint(i)) // the next one follows
			time.Sleep(500 * time.Millisecond)
		}
	}()
}
