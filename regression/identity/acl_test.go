package identity

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const guardedGroup = `
ephemeral_disk { migrate = true }
network {
  port "p" {}
}
service {
  name     = "web"
  provider = "nomad"
  port     = "p"
}`

const guardedTask = `
identity { env = true }
template {
  destination = "local/out"
  change_mode = "noop"
  data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .k }}{{ end }} {{ range nomadService \"web\" }}{{ .Name }}{{ end }}"
}`

func runAs(a *harness.Agent, secret string, args ...string) harness.Result {
	return a.Invoke(harness.Invocation{Args: args, Env: []string{"NOMAD_TOKEN=" + secret}}).Wait()
}

func succeeds(t *testing.T, result harness.Result) string {
	t.Helper()
	must.Eq(t, 0, result.Code, must.Sprint(result))
	return strings.TrimSpace(result.Stdout)
}

func TestAClusterWorksUnderACLs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 2, Clients: 2, ACLs: true, Config: `log_level = "debug"`})
	leader := c.Leader()
	follower := c.Servers()[1-slices.Index(c.Servers(), leader)]

	// A role gives a user just enough to run and watch a job.
	c.MustRun("acl", "policy", "apply", "deploy", c.File("deploy.hcl", "\ufeffnamespace \"default\" {\r\n\tpolicy = \"write\"\r\n}\r\n"))
	role := succeeds(t, follower.Run("acl", "role", "create", "-name=dev", "-policy=deploy", "-t={{.ID}}"))
	user := succeeds(t, follower.Run("acl", "token", "create", "-role-name=dev", "-ttl=1h", "-t={{.SecretID}}"))
	put(t, c, "nomad/jobs/web", "one")
	put(t, c, "shared", "two")
	file := c.JobFile(harness.OneTask("web", "service", guardedGroup+"\nupdate { min_healthy_time = \"1ms\" }", c.Probe(harness.Probe{Name: "web"})+guardedTask))
	mustFail(t, runAs(follower, "", "job", "run", file), "403 (Permission denied)")
	succeeds(t, runAs(follower, user, "job", "run", file))
	first := c.AwaitEvent("web", harness.Started)
	alloc, node, env := c.AwaitAllocs(1, "web", "running")[0], c.Agent(first.Node), environment(t, first)
	for _, line := range []string{"job status web", "alloc status " + alloc.ID, "alloc logs " + alloc.ID, "service info web", "status web", "job history web"} {
		succeeds(t, runAs(node, user, strings.Fields(line)...))
	}

	// The workload reads what is its own, and what a policy adds.
	put(t, c, "nomad/jobs/web", "changed")
	c.Await("the template", func() bool { return read(t, env["NOMAD_TASK_DIR"], "out") == "changed web" })
	identity := env["NOMAD_TOKEN"]
	mustFail(t, runAs(node, identity, "var", "get", "shared"), "Permission denied")
	test.Eq(t, http.StatusForbidden, askSocket(t, env["NOMAD_SECRETS_DIR"], identity))
	test.Eq(t, http.StatusOK, askSocket(t, env["NOMAD_SECRETS_DIR"], user))
	extra := c.File("extra.hcl", `namespace "default" { capabilities = ["list-jobs"] }`)
	c.MustRun("acl", "policy", "apply", "-namespace=default", "-job=web", "-group=g", "-task=other", "extra", extra)
	test.Eq(t, http.StatusForbidden, askSocket(t, env["NOMAD_SECRETS_DIR"], identity))
	c.MustRun("acl", "policy", "apply", "-namespace=default", "-job=web", "extra", extra)
	test.Eq(t, http.StatusOK, askSocket(t, env["NOMAD_SECRETS_DIR"], identity))
	test.StrContains(t, succeeds(t, runAs(node, identity, "acl", "policy", "self")), "extra")

	stranger := c.Token("stranger", `namespace "other" { policy = "write" } agent { policy = "read" }`)
	anywhere := &api.QueryOptions{Namespace: "*", AuthToken: stranger.SecretID}
	names, _, err := follower.API().Services().List(anywhere)
	must.NoError(t, err)
	instances, _, err := follower.API().Services().Get("web", anywhere)
	must.NoError(t, err)
	test.Eq(t, 0, len(names)+len(instances))

	// Only the successor's node gets the disk, and the old identity ends with its allocation.
	must.NoError(t, os.WriteFile(filepath.Join(env["NOMAD_ALLOC_DIR"], "data", "kept"), []byte("kept"), 0o644))
	c.MustRun("node", "drain", "-enable", "-force", "-yes", alloc.NodeID)
	second := c.AwaitEvents(2, "web", harness.Started)[1]
	test.Eq(t, "kept", read(t, environment(t, second)["NOMAD_ALLOC_DIR"], "data", "kept"))
	for _, secret := range []string{user, "migrate:" + alloc.NodeID + ":" + alloc.ID + ":00"} {
		_, err = follower.API().Raw().Response("/v1/client/allocation/"+alloc.ID+"/snapshot", &api.QueryOptions{AuthToken: secret})
		test.ErrorContains(t, err, "403")
	}
	mustFail(t, runAs(follower, identity, "var", "get", "nomad/jobs/web"), "Permission denied")

	monitor := follower.Invoke(harness.Invocation{Args: []string{"monitor", "-log-level=debug", "-node-id", alloc.NodeID}})
	watcher := node.Invoke(harness.Invocation{Args: []string{"monitor", "-log-level=debug"}, Env: []string{"NOMAD_TOKEN=" + stranger.SecretID}})
	c.Await("both monitors", func() bool {
		_, _, _ = node.API().Jobs().List(nil)
		return strings.Contains(monitor.Output(), "/v1/jobs") && strings.Contains(watcher.Output(), "/v1/jobs")
	})
	c.MustRun("acl", "token", "delete", stranger.AccessorID)
	test.NotEq(t, 0, watcher.Wait().Code)
	test.True(t, monitor.Running())
	c.MustRun("acl", "role", "delete", role)
	mustFail(t, runAs(node, user, "job", "status"), "Permission denied")

	logs := monitor.Output()
	for _, agent := range c.Agents {
		logs += agent.Log()
	}
	for _, secret := range []string{harness.ManagementToken, user, stranger.SecretID, identity} {
		test.StrNotContains(t, logs, secret)
	}

	// Without servers, a client goes by what it last heard.
	unseen := c.Token("unseen", `node { policy = "read" }`)
	succeeds(t, node.Run("node", "meta", "read"))
	leader.Kill()
	follower.Kill()
	succeeds(t, node.Run("node", "meta", "read"))
	mustFail(t, runAs(node, unseen.SecretID, "node", "meta", "read"), "cannot check the token")
}

func TestBootstrapWorksOnceUntilItIsReset(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, ACLs: true})
	c.MustRun("operator", "snapshot", "save", "backup")
	c.MustRun("operator", "snapshot", "restore", "backup")
	c.Server().Restart()
	c.AwaitReady()
	again := c.Run("acl", "bootstrap")
	mustFail(t, again, "ACL bootstrap already done")

	reset := filepath.Join(c.Server().DataDir(), "server", "acl-bootstrap-reset")
	must.NoError(t, os.WriteFile(reset, []byte("1\n"), 0o600))
	mustFail(t, c.Run("acl", "bootstrap"), "Invalid bootstrap reset index")
	index := regexp.MustCompile(`reset index: (\d+)`).FindStringSubmatch(again.Stderr)[1]
	must.NoError(t, os.WriteFile(reset, []byte(index+"\r\n"), 0o600))
	const secret = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
	mustFail(t, c.Run("acl", "bootstrap", c.File("secret", "hunter2")), "must be a UUID")
	test.StrContains(t, c.MustRun("acl", "bootstrap", c.File("secret", "\ufeff"+secret+"\r\n")).Stdout, "Secret ID    = "+secret)
	mustFail(t, c.Run("acl", "bootstrap"), "Invalid bootstrap reset index")
	test.Eq(t, 2, strings.Count(succeeds(t, runAs(c.Server(), secret, "acl", "token", "list")), "Bootstrap Token"))
}
