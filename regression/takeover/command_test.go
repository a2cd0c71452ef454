//go:build regression

package takeover

import (
	"testing"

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

func TestCommandPausesOnlyWhereAServerIsAClient(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Combined: 3, ACLs: true, TLS: true})
	before := c.schedulers()
	dry := c.migrate(c.Server(), "takeover", "-dry-run")
	t.Log(dry.Stdout, dry.Stderr)
	test.Zero(t, dry.Code, test.Sprint(dry))
	test.False(t, c.isMarked())
	test.Eq(t, before, c.schedulers())
	c.takeover()
	c.takeover()
	test.True(t, c.isMarked())
	test.Zero(t, c.schedulers())
}
