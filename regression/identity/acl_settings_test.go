package identity

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// dropACLBlock edits the agent's files, since a later file cannot turn ACLs off.
func dropACLBlock(t *testing.T, a *harness.Agent) {
	files, err := filepath.Glob(filepath.Join(a.Dir, "config*.hcl"))
	must.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must.NoError(t, err)
		must.NoError(t, os.WriteFile(file, bytes.ReplaceAll(text, []byte("acl { enabled = true }"), nil), 0o600))
	}
}

func TestAClientFollowsItsServersACLs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, TLS: true, ACLs: true, ServerConfig: `server { min_heartbeat_ttl = "1s" }`})
	server, node := c.Server(), c.Clients()[0]
	dropACLBlock(t, node)
	node.Restart()
	c.Submit(harness.OneTask("web", "service", "", c.Probe(harness.Probe{Name: "web"})+"\nidentity { env = true }"))
	web := c.AwaitEvent("web", harness.Started)
	env, files := environment(t, web), "/v1/client/fs/ls/"+web.Alloc
	get := func(path string, env ...string) string {
		return succeeds(t, node.Invoke(harness.Invocation{Args: []string{"operator", "api", path}, Env: env}).Wait())
	}

	for path, shown := range map[string]string{files: "IsDir", "/v1/agent/pprof/goroutine?debug=1": "goroutine profile"} {
		test.StrContains(t, get(path), shown)
		test.Eq(t, "Permission denied", get(path, "NOMAD_TOKEN="))
		test.Eq(t, "Permission denied", get(path, "NOMAD_ADDR="+env["NOMAD_UNIX_ADDR"], "NOMAD_TOKEN="+env["NOMAD_TOKEN"]))
	}

	server.Kill()
	node.Restart()
	test.StrContains(t, get(files, "NOMAD_TOKEN="), "cannot check the token")

	dropACLBlock(t, server)
	server.Start()
	c.Await("the client to hear from the server", func() bool { return strings.Contains(get(files), "IsDir") })
	test.Eq(t, "Permission denied", get(files, "NOMAD_TOKEN="))
	test.StrContains(t, get("/v1/jobs", "NOMAD_TOKEN="), `run "nomad acl disable"`)
	c.MustRun("operator", "snapshot", "save", "on.snap")
	c.MustRun("acl", "disable")
	c.Await("the client to turn ACLs off too", func() bool { return strings.Contains(get(files, "NOMAD_TOKEN="), "IsDir") })

	// A restore turns them on again, and ends the streams that began without a token.
	monitor := server.Invoke(harness.Invocation{Args: []string{"monitor", "-log-level=debug"}, Env: []string{"NOMAD_TOKEN="}})
	c.Await("the monitor to show a request", func() bool {
		c.MustRun("job", "status")
		return strings.Contains(monitor.Output(), "request complete")
	})
	c.MustRun("operator", "snapshot", "restore", "on.snap")
	monitor.Wait()
	test.StrContains(t, get("/v1/jobs", "NOMAD_TOKEN="), "Permission denied")
}
