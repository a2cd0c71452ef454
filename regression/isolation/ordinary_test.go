package isolation

import (
	"archive/tar"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/shoenig/test/must"
)

func TestTaskUsesWhatTheAgentMadeForItWithoutCapabilities(t *testing.T) {
	c := start(t, "")
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		archive := tar.NewWriter(w)
		_ = archive.WriteHeader(&tar.Header{Name: "closed/", Typeflag: tar.TypeDir, Mode: 0o700})
		_ = archive.WriteHeader(&tar.Header{Name: "closed/file", Mode: 0o600})
		_ = archive.Close()
	}))
	defer source.Close()
	var volumes, mounts string
	for name, parameters := range map[string]string{"free": "", "roots": `parameters { uid = "0" }`} {
		c.MustRun("volume", "create", c.File(name+".hcl", fmt.Sprintf(`
			type      = "host"
			name      = %q
			plugin_id = "mkdir"
			capability {
				access_mode     = "single-node-writer"
				attachment_mode = "file-system"
			}
			%s`, name, parameters)))
		volumes += fmt.Sprintf("volume %q {\ntype = \"host\"\nsource = %[1]q\n}\n", name)
		mounts += fmt.Sprintf("volume_mount {\nvolume = %q\ndestination = \"/%[1]s\"\n}\n", name)
	}
	const script = `for f in local/deep/app/closed/file local/deep/new alloc/app/closed/file local/deep/app/conf/a local/deep/app/conf/new \
		local/in/payload local/in/new free/new roots/new local/roots; do (echo >>$f && cat $f) >/dev/null 2>&1 || echo $f; done`
	c.Submit(fmt.Sprintf(`job "work" {
		type = "batch"
		parameterized { payload = "required" }
		group "g" {
			%s
			task "main" {
				%s
				%s
				dispatch_payload { file = "in/payload" }
				artifact {
					source      = "%[4]s/app.tar"
					destination = "local/deep/app"
				}
				artifact {
					source      = "%[4]s/app.tar"
					destination = "../alloc/app"
				}
				template {
					data        = "a"
					destination = "local/deep/app/conf/a"
				}
				template {
					data        = "b"
					destination = "local/roots"
					uid         = 0
				}
			}
		}
	}`, volumes, mounts, execTask(script, ""), source.URL))
	dispatched, _, err := c.API().Jobs().Dispatch("work", nil, []byte("payload"), "", nil)
	must.NoError(t, err)
	id := c.AwaitAllocs(1, dispatched.DispatchedJobID, "complete")[0].ID
	must.Eq(t, "roots/new\nlocal/roots\n", c.MustRun("alloc", "logs", id).Stdout)
}
