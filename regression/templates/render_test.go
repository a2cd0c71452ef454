package templates

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestFilesAndEnvironment(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	r.put("web", "one")
	web := r.run("web", "", harness.ShellTask(`echo "$FROM $LINE" >> local/seen; exec sleep 600`)+`
		env { LINE = "beaten" }
	`+block("secrets/env", "\ufeffFROM="+item("web")+"\r\n# note\rLINE=\"a b\"\n", "env = true")+
		block("${NOMAD_TASK_DIR}/deep/er/facts", `[[ env "NOMAD_JOB_NAME" ]] [[ env "attr.kernel.name" ]] {{ [[ add 1 2 ]] }}`,
			`left_delimiter = "[["`, `right_delimiter = "]]"`, `perms = "750"`)+
		block("local/once", item("web"), "once = true")+
		block("local/copy", `{{ file "local/once" | sprig_upper }}`))

	web.awaitFile("local/seen", "one a b\n")
	must.Eq(t, "web linux {{ 3 }}", web.read("local/deep/er/facts"))
	must.FileMode(t, web.path("local/deep/er/facts"), 0o750)
	must.Eq(t, "ONE", web.read("local/copy"))

	r.put("web", "two")
	web.awaitFile("local/seen", "one a b\ntwo a b\n")
	web.awaitEvent("Template with change_mode restart re-rendered")
	must.Eq(t, "one", web.read("local/once"))

	r.Server().Restart()
	r.AwaitReady()
	r.Await("a restart", func() bool { return r.Run("alloc", "restart", web.alloc).Code == 0 })
	web.awaitFile("local/seen", "one a b\ntwo a b\ntwo a b\n")
}

func TestOwner(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	r := newRig(t, "", "")
	web := r.probe("web", block("local/a", "text", "uid = 1234", "gid = 4321"))
	r.AwaitEvent("web", harness.Started)
	var stat syscall.Stat_t
	must.NoError(t, syscall.Stat(web.path("local/a"), &stat))
	must.Eq(t, [2]uint32{1234, 4321}, [2]uint32{stat.Uid, stat.Gid})
}

func TestMissingKeyIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	web := r.probe("web", block("local/a", item("web")))
	const key = "nomad.var.block(nomad/jobs/web@default.global)"
	web.awaitEvent("Missing: " + key)
	r.Await("job status to name the key", func() bool {
		return strings.Contains(r.MustRun("job", "status", "web").Stdout, `template "local/a" of task "main": missing `+key)
	})
	must.Zero(t, web.count(harness.Started))

	r.put("web", "here")
	r.AwaitEvent("web", harness.Started)
	must.Eq(t, "here", web.read("local/a"))

	never := r.probe("never", block("local/a", item("never")))
	never.awaitEvent("Missing: ")
	r.MustRun("job", "stop", "never")
	r.AwaitAllocs(1, "never", "complete")
}

func TestScripts(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	script := func(job, text string, more ...string) task {
		r.put(job, "one")
		return r.probe(job, block("local/a", item(job), `change_mode = "script"`,
			fmt.Sprintf("change_script {\ncommand = \"/bin/sh\"\nargs = [\"-c\", %q]\n%s\n}", text, strings.Join(more, "\n"))))
	}
	good := script("good", "cat ${NOMAD_TASK_DIR}/a >> ${NOMAD_TASK_DIR}/ran", "run_on_first_render = true")
	lax := script("lax", "exit 3")
	slow := script("slow", "sleep 600", `timeout = "200ms"`, "fail_on_error = true")
	good.awaitFile("local/ran", "one")
	for _, job := range []string{"good", "lax", "slow"} {
		r.AwaitEvent(job, harness.Started)
		r.put(job, "two")
	}
	good.awaitFile("local/ran", "onetwo")
	lax.awaitEvent("exited with code: 3")
	slow.awaitEvent("did not finish within 200ms")
	r.AwaitAllocs(1, "slow", "failed")
	must.True(t, r.AwaitEvent("lax", harness.Started).Alive())
}

func TestBadTemplatesFailTheirOwnTask(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	r.put("leak", "hunter2")
	r.put("strict", "x")
	for job, c := range map[string]struct{ data, more, want string }{
		"denied": {"\n{{ plugin \"id\" }}", "", "line 2: at <plugin \"id\">: error calling plugin: function is disabled"},
		"strict": {`{{ with nomadVar "nomad/jobs/strict" }}{{ .nope }}{{ end }}`, "error_on_missing_key = true", `no entry for key "nope"`},
		"leak":   {`{{ with nomadVar "nomad/jobs/leak" }}{{ parseInt .k.Value }}{{ end }}`, "", "parsing [redacted]"},
		"escape": {`{{ file "../../../etc/passwd" }}`, "", "leads out of the allocation's directory"},
		"huge":   {`{{ sprig_repeat 99999999999 "x" }}`, "", "more than the limit of 1024 MiB of memory"},
		"env":    {"no equals sign", "env = true", "error on line 1: missing ="},
	} {
		bad := r.probe(job, block("local/"+job, c.data, c.more))
		must.StrContains(t, bad.awaitEvent("Template failed: local/"+job+": "), c.want)
		r.AwaitAllocs(1, job, "failed")
		must.Zero(t, bad.count(harness.Started))
	}
	must.StrNotContains(t, r.Server().Log(), "hunter2")
}

func TestLinksDoNotLeadOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	outside := r.File("outside/file", "private")
	planted := func(job, template string) task {
		return r.run(job, `task "plant" {
			lifecycle { hook = "prestart" }
			`+harness.ShellTask(fmt.Sprintf("cd ../alloc; ln -s %s dir; ln -s %s file; mkfifo fifo", filepath.Dir(outside), outside))+`
		}`, r.Probe(harness.Probe{Name: job})+"\n"+template)
	}
	source := func(name string) string {
		return fmt.Sprintf("template {\nsource = %q\ndestination = \"local/a\"\n}", name)
	}
	planted("dir", block("../alloc/dir/file", "written")).awaitEvent("cannot write it")
	planted("source", source("../alloc/file")).awaitEvent("path escapes")
	planted("fifo", source("../alloc/fifo")).awaitEvent("not a regular file")
	planted("host", source(outside)).awaitEvent("disable_file_sandbox")
	planted("read", block("local/a", `{{ file "../alloc/file" }}`)).awaitEvent("path escapes")

	replaced := planted("replace", block("../alloc/file", "written"))
	r.AwaitEvent("replace", harness.Started)
	must.Eq(t, "written", replaced.read("../alloc/file"))
	content, err := os.ReadFile(outside)
	must.NoError(t, err)
	must.Eq(t, "private", string(content))
}

func TestClientCanLiftTheGuards(t *testing.T) {
	t.Parallel()
	r := newRig(t, "disable_file_sandbox = true\nfunction_denylist = []", "")
	text := `{{ define "d" }}{{ plugin "echo" "hi" }}{{ end }}{{ executeTemplate "d" }} {{ file "` + r.File("host", "host") + `" }}` +
		`{{ "extra" | writeToFile "local/extra" "" "" "0600" "append,newline" }}`
	web := r.probe("web", fmt.Sprintf("template {\nsource = %q\ndestination = \"local/a\"\n}", r.File("source.tpl", text)))
	r.AwaitEvent("web", harness.Started)
	must.Eq(t, "hi host", web.read("local/a"))
	must.Eq(t, "extra\n", web.read("local/extra"))
}
