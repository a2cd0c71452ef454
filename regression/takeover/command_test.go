//go:build regression

package takeover

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func (c *cluster) isMarked() bool {
	c.t.Helper()
	marker, _, err := c.API().Variables().Peek("drover/takeover", nil)
	must.NoError(c.t, err)
	return marker != nil
}

func (c *cluster) schedulers() (total int) {
	c.t.Helper()
	for _, server := range c.Servers() {
		workers, err := server.API().Agent().GetSchedulerWorkerConfig(nil)
		must.NoError(c.t, err)
		total += workers.NumSchedulers
	}
	return total
}

func (c *cluster) brokerIsPaused() bool {
	c.t.Helper()
	settings, _, err := c.API().Operator().SchedulerGetConfiguration(nil)
	must.NoError(c.t, err)
	return settings.SchedulerConfig.PauseEvalBroker
}

func TestCommandChangesNothingUnlessAllFits(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, Clients: 1, ACLs: true})
	server := c.Server()
	refuses := func(code int, text string, result harness.Result) {
		t.Helper()
		test.Eq(t, code, result.Code, test.Sprint(result))
		test.StrContains(t, result.Stdout+result.Stderr, text)
		test.False(t, c.isMarked())
		test.FileNotExists(t, filepath.Join(server.DataDir(), "server", "drover-takeover.snap"))
	}
	refuses(1, "-config", c.Run("migrate", "takeover"))
	refuses(1, "not that of a server", c.migrate(c.Clients()[0], "takeover"))
	refuses(2, "no_such_key", c.migrate(server, "takeover", "-config="+c.File("more.hcl", "no_such_key = 1")))
	stranger := filepath.Dir(filepath.Dir(c.File("other/server/node-id", "11111111-1111-1111-1111-111111111111")))
	refuses(1, "belongs to no server", c.migrate(server, "takeover", "-config="+c.File("other.hcl", `data_dir = "`+stranger+`"`)))
	reader := c.Token("reader", `node { policy = "read" }`)
	refuses(1, "management token", c.migrate(server, "takeover", "-token="+reader.SecretID))

	c.Submit(harness.OneTask("machine", "service", "", `driver = "no-such-driver"`))
	refuses(2, "no-such-driver", c.migrate(server, "takeover"))
	c.MustRun("job", "stop", "-purge", "-detach", "machine")
	refuses(0, "can be taken over", c.migrate(server, "takeover", "-dry-run"))

	refuses(0, "can be taken over", c.Run("migrate", "takeover", "-dry-run", "--", "-server", "-data-dir", server.DataDir()))
	refuses(2, "no-such-flag", c.migrate(server, "takeover", "--", "-no-such-flag"))

	// The user's namespace must not move the marker.
	_, err := c.API().Namespaces().Register(&api.Namespace{Name: "team"}, nil)
	must.NoError(t, err)
	workers := c.schedulers()
	test.Zero(t, c.migrate(server, "takeover", "-namespace=team").Code)
	test.True(t, c.isMarked())
	test.Eq(t, workers, c.schedulers())
	test.False(t, c.brokerIsPaused())
	saved, err := os.Stat(filepath.Join(server.DataDir(), "server", "drover-takeover.snap"))
	must.NoError(t, err)
	test.Eq(t, 0o600, saved.Mode().Perm())

	// ACLs that were switched off in the configuration stay off.
	c.dropConfig(server, `acl \{ enabled = true \}`)
	server.Restart()
	c.acknowledged(server, "open")
	test.StrContains(t, c.migrate(server, "takeover").Stdout, "old tokens are dropped")
	c.swap(server)
	for range 2 {
		c.Leader()
		c.MustRun("var", "get", "-token=", "open")
		test.StrContains(t, c.Run("acl", "token", "list").Stderr, "ACL support disabled")
		server.Restart()
	}
}

func TestCommandStoresThePauseIfAServerCannotBeReached(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Combined: 1, Servers: 1})
	for range 2 {
		test.Zero(t, c.migrate(c.Agent("agent1"), "takeover").Code)
	}
	test.True(t, c.brokerIsPaused())
	test.Zero(t, c.Agent("agent1").Run("migrate", "rollback").Code)
	test.False(t, c.brokerIsPaused())
}
