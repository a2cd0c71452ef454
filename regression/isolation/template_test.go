package isolation

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestTemplateAmongTheHostsFilesStaysCurrent(t *testing.T) {
	c := start(t, "")
	c.MustRun("var", "put", "nomad/jobs/web", "k=a long one")
	c.Submit(harness.OneTask("web", "service", "", execTask("cat /etc/app.conf; exec sleep 600", "")+`
		template {
			destination = "etc/app.conf"
			data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .k }}{{ end }};"
			splay       = "0s"
			wait { min = "10ms" }
			change_mode = "script"
			change_script {
				command = "/bin/sh"
				args    = ["-c", "cat /etc/app.conf >>/local/seen"]
				timeout = "1m"
			}
		}`))
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	c.Await("the first text", func() bool { return c.Run("alloc", "logs", id).Stdout == "a long one;" })
	c.MustRun("var", "put", "-force", "nomad/jobs/web", "k=short")
	c.Await("the script to see the second", func() bool { return c.Run("alloc", "fs", id, "main/local/seen").Stdout == "short;" })
}

func TestTemplateAmongTheHostsFilesIsReplacedInOneStep(t *testing.T) {
	c := start(t, "")
	c.MustRun("var", "put", "nomad/jobs/web", "k=old")
	// A file that was opened before the change keeps its text only if it was not written in place.
	const script = "exec 3</etc/app.conf; echo ready; until grep -q new /etc/app.conf; do sleep 0.05; done; cat - /etc/app.conf <&3"
	c.Submit(harness.OneTask("web", "batch", "", execTask(script, "")+`
		template {
			destination = "etc/app.conf"
			data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .k }}{{ end }};"
			perms       = "0600"
			change_mode = "noop"
			wait { min = "10ms" }
		}`))
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	c.Await("the file to be open", func() bool { return c.Run("alloc", "logs", id).Stdout == "ready\n" })
	c.MustRun("var", "put", "-force", "nomad/jobs/web", "k=new")
	c.AwaitAllocs(1, "web", "complete")
	must.Eq(t, "ready\nold;new;", c.MustRun("alloc", "logs", id).Stdout)
	must.Eq(t, "new;", c.MustRun("alloc", "fs", id, "main/etc/app.conf").Stdout)
}
