package nomad_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

func TestARetryComesOnTimeAfterACollectionAndANewLeader(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		work := shape{Name: "work", Type: api.JobTypeBatch, Count: 1, Memory: 100, Priority: 50}
		job := work.job()
		job.TaskGroups[0].RestartPolicy.Attempts, job.TaskGroups[0].ReschedulePolicy.Delay = new(0), new(time.Minute)
		_, _, err := c.server.Jobs.Register(&api.JobRegisterRequest{Job: job})
		must.NoError(c.t, err)
		pass(5 * sec)
		c.nodes[0].driver.Exit(c.running()[0].Task.ID, driver.Exit{Code: 1})
		failed := time.Now()
		pass(sec)
		for range 2 {
			must.NoError(c.t, c.server.Admin.CollectGarbage())
			must.Eq(c.t, model.JobPending, c.view().JobSummary(work.key()).Status)
			c.restartServer(5 * sec)
		}
		pass(time.Minute)
		must.Len(c.t, 2, c.starts())
		must.Between(c.t, time.Minute, c.starts()[1].StartedAt.Sub(failed), time.Minute+sec)
	})
}

func TestAFinishedLaunchOfASysbatchJobIsNotRunAgain(t *testing.T) {
	inCluster(t, 2, func(c *cluster) {
		sweep := shape{Name: "sweep", Type: api.JobTypeSysbatch, Count: 1, Memory: 100, Priority: 50}
		job := sweep.job()
		job.Periodic = &api.PeriodicConfig{Specs: []string{"1 0 1 1 *"}}
		_, _, err := c.server.Jobs.Register(&api.JobRegisterRequest{Job: job})
		must.NoError(c.t, err)
		// Virtual time begins with a year.
		pass(2 * time.Minute)
		must.Len(c.t, 2, c.starts())
		for range 2 {
			c.cut(c.nodes[0])
			pass(30 * sec)
			must.False(c.t, c.view().Node(c.nodes[0].id).Ready())
			c.mend()
			for _, eligible := range []bool{false, true} {
				_, err := c.server.Core.Apply(&model.SetNodeEligibility{NodeID: c.nodes[1].id, Eligible: eligible})
				must.NoError(c.t, err)
			}
			pass(30 * sec)
			must.True(c.t, c.view().Node(c.nodes[0].id).Ready())
			must.Len(c.t, 2, c.starts())
			must.NoError(c.t, c.server.Admin.CollectGarbage())
			c.restartServer(0)
		}
	})
}

func TestAPromotionAndItsHealthOutliveTheirLeader(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		web := service("web", 3)
		web.Canary = 2
		c.run(web)
		c.settle()
		web.Release++
		c.run(web)
		pass(10 * sec)
		group := func() model.DeploymentGroup { return c.view().LatestDeployment(web.key()).Groups["g"] }
		before := group()
		must.Eq(c.t, 2, before.HealthyAllocs)
		c.restartServer(0)
		must.Eq(c.t, before, group())

		_, err := c.server.Jobs.PromoteDeployment(c.view().LatestDeployment(web.key()).ID, nil)
		must.NoError(c.t, err)
		c.restartServer(0)
		must.True(c.t, group().Promoted)
		c.settle()
		must.Eq(c.t, api.DeploymentStatusSuccessful, c.view().LatestDeployment(web.key()).Status)
		must.Eq(c.t, before.PlacedCanaries, group().PlacedCanaries)
		must.Len(c.t, 6, c.starts())
	})
}
