package nomad_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

func service(name string, count int) shape {
	return shape{Name: name, Type: api.JobTypeService, Count: count, Memory: 100, Priority: 50, Parallel: 1}
}

func (c *cluster) running() []start {
	return slices.DeleteFunc(c.starts(), func(s start) bool { return s.State != driver.Running })
}

func TestReplacementOutlivesAnOriginalThatFailedUnseen(t *testing.T) {
	for name, leave := range map[string]func(*cluster, *node){
		"partition":  (*cluster).cut,
		"agent down": (*cluster).stopClient,
	} {
		t.Run(name, func(t *testing.T) {
			// Reports and the registration race, so one try proves little.
			for range 4 {
				inCluster(t, 2, func(c *cluster) { failUnseen(c, leave) })
			}
		})
	}
}

func failUnseen(c *cluster, leave func(*cluster, *node)) {
	web := service("web", 1)
	web.LostAfter, web.Reconcile = time.Hour, api.ReconcileOptionKeepOriginal
	c.run(web)
	pass(5 * sec)
	// This uses up the task's one restart.
	original := c.running()[0]
	original.node.driver.Exit(original.Task.ID, driver.Exit{Code: 1})
	pass(5 * sec)

	original = c.running()[0]
	leave(c, original.node)
	pass(30 * sec)
	original.node.driver.Exit(original.Task.ID, driver.Exit{Code: 1})
	pass(5 * sec)
	replacement := c.running()[0]
	c.mend()
	pass(30 * sec)
	must.Len(c.t, 1, c.running())
	must.Eq(c.t, replacement.Task.ID, c.running()[0].Task.ID)
}

func TestDrainDoesNotWaitForAVerdictThatNobodyCanGive(t *testing.T) {
	inCluster(t, 2, func(c *cluster) {
		web := service("web", 2)
		web.Manual = true
		c.run(web)
		c.settle()
		must.Eq(c.t, api.DeploymentStatusFailed, c.view().LatestDeployment(web.key()).Status)

		id := c.running()[0].node.id
		_, err := c.server.Core.Apply(&model.SetNodeDrain{NodeID: id, Spec: &api.DrainSpec{}})
		must.NoError(c.t, err)
		c.settle()
		must.Nil(c.t, c.view().Node(id).Drain)
		must.Len(c.t, 2, c.running())
	})
}

// comeBackLost has the node of the job's first task return just after it was
// declared down, and checks that the task's successor waits for it.
func comeBackLost(c *cluster, job shape) {
	job.Slow = true
	c.run(job)
	pass(5 * sec)
	original := c.running()[0]
	c.cut(original.node)
	for c.view().Node(original.node.id).Ready() {
		pass(sec)
	}
	c.mend()
	pass(20 * sec)
	all := c.starts()
	must.Len(c.t, 2, all)
	must.Eq(c.t, driver.Running, all[1].State)
	must.False(c.t, all[0].lifetime().overlaps(all[1].lifetime()))
}

func TestSuccessorOnTheSameNodeWaitsForALostTask(t *testing.T) {
	for _, kind := range []string{api.JobTypeService, api.JobTypeSystem} {
		inCluster(t, 1, func(c *cluster) {
			job := service("job", 1)
			job.Type = kind
			comeBackLost(c, job)
		})
	}
}

func TestEarlyReturnEndsTheWaitForStopOnClientAfter(t *testing.T) {
	inCluster(t, 2, func(c *cluster) {
		job := service("job", 1)
		job.StopAfter = time.Hour
		comeBackLost(c, job)
	})
}

func TestDeploymentFailsEvenIfItsStableVersionCannotComeBack(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		_, err := c.server.Core.Apply(&model.PutNodePool{Pool: api.NodePool{Name: "old"}})
		must.NoError(c.t, err)
		web := service("web", 1)
		first := web.job()
		first.NodePool = new("old")
		_, _, err = c.server.Jobs.Register(&api.JobRegisterRequest{Job: first})
		must.NoError(c.t, err)
		_, err = c.server.Core.Apply(&model.MarkJobStable{Job: web.key(), Stable: true})
		must.NoError(c.t, err)

		web.Crashes, web.Revert = true, true
		c.run(web)
		_, err = c.server.Core.Apply(&model.DeleteNodePool{Name: "old"})
		must.NoError(c.t, err)
		c.settle()
		deployment := c.view().LatestDeployment(web.key())
		must.Eq(c.t, api.DeploymentStatusFailed, deployment.Status)
		must.StrContains(c.t, deployment.StatusDescription, `nonexistent node pool "old"`)
	})
}
