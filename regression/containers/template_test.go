package containers

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestTemplateScriptAndDriverAddress(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	n := startNode(t, engine, "")
	n.MustRun("var", "put", "nomad/jobs/web", "k=one")
	n.Submit(harness.OneTask("web", "service", "network {\nport \"http\" { to = 8080 }\n}",
		engine.Task(`trap exit TERM; cat /secrets/page >/local/index.html; httpd -f -p 8080 -h /local & wait`, `ports = ["http"]`)+`
		user = "nobody"
		template {
			destination = "${NOMAD_SECRETS_DIR}/page"
			data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .k }}{{ end }} {{ env \"NOMAD_TASK_DIR\" }}"
			perms       = "0400"
			uid         = 65534
			splay       = "0s"
			wait { min = "10ms" }
			change_mode = "script"
			change_script {
				command = "/bin/sh"
				args    = ["-c", "cat /secrets/page >/local/index.html"]
			}
		}
		service {
			name         = "web"
			provider     = "nomad"
			port         = "http"
			address_mode = "driver"
		}`))
	alloc := n.await("web", "running")
	var listed []*api.ServiceRegistration
	n.Await("the service", func() bool {
		listed, _, _ = n.API().Services().Get("web", nil)
		return len(listed) == 1
	})
	must.NotEq(t, "127.0.0.1", listed[0].Address)
	must.Eq(t, 8080, listed[0].Port)
	address := fmt.Sprint(listed[0].Address, ":", listed[0].Port)
	n.awaitPage(address, "one /local")
	n.MustRun("var", "put", "-force", "nomad/jobs/web", "k=two")
	n.awaitPage(address, "two /local")
	n.stop("web", alloc)
}
