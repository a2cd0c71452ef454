package consensus

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestAServerThatWaitsToTakeOverFormsNoCluster(t *testing.T) {
	t.Parallel()
	g, id := &gossiping{t: t}, model.DeriveID("upstream's")
	waiting := g.start("waiting", 1, func(c *Config) {
		c.Takeover = &Takeover{ServerID: id, Secrets: func() [][]byte { return nil }, Over: func() bool { return false }}
	})
	empty := g.start("empty", 2)
	must.Eq(t, id, waiting.ID())
	must.ErrorContains(t, empty.join(waiting), "waits to take over")
	must.ErrorContains(t, waiting.join(empty), "waits to take over")
	must.SliceEmpty(t, waiting.Peers())
	must.Len(t, 1, waiting.Members())
	must.Len(t, 1, empty.Members())

	must.NoError(t, Heir{waiting.Replica}.Enroll(model.DeriveID("seed"), nil))
	must.NoError(t, empty.join(waiting))
}
