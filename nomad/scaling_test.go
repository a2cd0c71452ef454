package nomad_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func (c *cluster) scale(s shape, count int64) {
	_, err := c.server.Jobs.Scale(s.key(), &api.ScalingRequest{Count: &count, Target: map[string]string{"Group": "g"}})
	must.NoError(c.t, err)
}

func TestAutoRevertKeepsTheCountOfAScaling(t *testing.T) {
	web := service("web", 1)
	web.Revert = true
	bad := web
	bad.Release, bad.Crashes = 1, true
	for name, tc := range map[string]struct {
		limit int64
		then  func(*cluster)
		count int
	}{
		"a bad release overtakes it": {limit: 3, count: 3, then: func(c *cluster) { c.scale(web, 3); pass(sec); c.run(bad) }},
		"its own deployment fails": {limit: 3, count: 3, then: func(c *cluster) {
			c.scale(web, 3)
			pass(sec)
			outcome, err := c.server.Jobs.FailDeployment(c.view().LatestDeployment(web.key()).ID)
			must.NoError(c.t, err)
			must.Nil(c.t, outcome.RevertedTo)
		}},
		"a stable release has set another": {limit: 3, count: 2, then: func(c *cluster) {
			c.scale(web, 3)
			pass(sec)
			good := web
			good.Count = 2
			c.run(good)
			c.settle()
			c.run(bad)
		}},
		"the stable version does not allow it": {limit: 2, count: 1, then: func(c *cluster) {
			// With no deployment, this version never becomes stable.
			c.run(shape{Name: "web", Type: api.JobTypeService, Count: 1, Memory: 100, Priority: 50, Release: 2})
			pass(sec)
			c.scale(web, 3)
			c.run(bad)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 1, func(c *cluster) {
				first := web.job()
				first.TaskGroups[0].Scaling = &api.ScalingPolicy{Min: new(int64(1)), Max: &tc.limit}
				_, _, err := c.server.Jobs.Register(&api.JobRegisterRequest{Job: first})
				must.NoError(c.t, err)
				c.settle()
				tc.then(c)
				c.settle()
				must.Eq(c.t, tc.count, c.view().Job(web.key()).Group("g").Count)
				must.Len(c.t, tc.count, c.running())
				for _, process := range c.running() {
					must.Eq(c.t, "0", process.Task.Env["RELEASE"])
				}
			})
		})
	}
}
