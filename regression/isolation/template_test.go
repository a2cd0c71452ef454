package isolation

import (
	"testing"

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
