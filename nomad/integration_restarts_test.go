package nomad_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/variables"
)

func TestCollectionNeverMakesBatchWorkRunAgain(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		// The node has room for one at a time, so the second runs while the first is done.
		work := shape{Name: "work", Type: api.JobTypeBatch, Count: 2, Memory: 600, Priority: 50}
		disturb := func() {
			must.NoError(c.t, c.server.Admin.CollectGarbage())
			c.restartServer(0)
			_, err := c.server.Jobs.Evaluate(work.key(), false)
			must.Eq(c.t, c.view().Job(work.key()) != nil, err == nil, must.Sprint(err))
		}
		for work.Release = range 3 {
			c.run(work)
			pass(25 * sec)
			must.Len(c.t, 1, c.running())
			disturb()
			pass(time.Minute)
			must.Len(c.t, 2*(work.Release+1), c.starts())
			must.Len(c.t, 2, c.view().AllocsByJob(work.key()))
		}
		disturb()
		pass(time.Minute)
		must.Len(c.t, 6, c.starts())
		must.Nil(c.t, c.view().Job(work.key()))
	})
}

func TestAJobThatIsGoneBreedsNoEvaluations(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		evals := func() []*model.Evaluation { return slices.Collect(c.view().EvalsByPrefix("")) }
		web := service("web", 1)
		web.Memory = 2 * nodeMemoryMB
		purge := func() {
			_, err := c.server.Jobs.Stop(web.key(), api.DeregisterOptions{Purge: true})
			must.NoError(c.t, err)
		}
		purge()
		must.SliceEmpty(c.t, evals())

		setPaused := func(paused bool) {
			_, err := c.server.Admin.SetSchedulerConfig(api.SchedulerConfiguration{SchedulerAlgorithm: api.SchedulerAlgorithmBinpack, PauseEvalBroker: paused}, nil)
			must.NoError(c.t, err)
		}
		setPaused(true)
		c.run(web)
		purge()
		setPaused(false)
		pass(time.Minute)
		must.Len(c.t, 2, evals())
		must.False(c.t, slices.ContainsFunc(evals(), model.EvalIsOpen))
	})
}

func TestAFullRotationGoesOnUnderTheNextLeader(t *testing.T) {
	inCluster(t, 0, func(c *cluster) {
		const count = 60
		name := func(i int) model.VariableKey {
			return model.VariableKey{Namespace: api.DefaultNamespace, Path: fmt.Sprint("v", i)}
		}
		// Large values make the rotation take many raft entries.
		items := api.VariableItems{"k": fmt.Sprintf("%060000d", 1)}
		for i := range count {
			_, err := c.server.Variables.Put(variables.PutRequest{Key: name(i), Items: items})
			must.NoError(c.t, err)
		}
		old := c.view().ActiveRootKey().ID
		must.NoError(c.t, c.server.Admin.CollectGarbage())
		must.Len(c.t, 1, c.view().RootKeys())
		check := func() (left int) {
			view := c.view()
			for i := range count {
				got, err := c.server.Variables.Items(view, view.Variable(name(i)))
				must.NoError(c.t, err)
				must.True(c.t, got["k"] == items["k"])
			}
			left = len(slices.Collect(view.VariablesSealedBy(old)))
			must.True(c.t, left == 0 || view.RootKey(old).State == api.RootKeyStateRekeying)
			return left
		}

		_, err := c.server.Keyring.RotateRootKey(true, time.Time{})
		must.NoError(c.t, err)
		for view := c.server.Store().Watch(); len(slices.Collect(view.VariablesSealedBy(old))) == count; view = c.server.Store().Watch() {
			must.NoError(c.t, view.Wait(c.t.Context()))
		}
		must.NoError(c.t, c.server.Close())
		c.t.Logf("%d of %d variables were left to the next leader", check(), count)
		c.openServer()
		c.server.Start(http.NotFoundHandler())
		pass(5 * sec)
		must.Zero(c.t, check())
		must.Eq(c.t, api.RootKeyStateInactive, c.view().RootKey(old).State)
	})
}
