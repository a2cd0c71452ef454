package services

import (
	"testing"

	"github.com/drover/drover/regression/harness/peer"
)

func TestCheckRestartNeedsNoOutputFromConsul(t *testing.T) {
	t.Parallel()
	c := withConsul(t, peer.StartConsul(t, "discard_check_output = true"), dev, "")
	c.Submit(web{
		provider: "consul", task: "restart {\ndelay = \"10ms\"\nattempts = 100\n}",
		service: httpCheck("check_restart {\nlimit = 1\ngrace = \"1s\"\n}"),
	}.text(c.Cluster))
	c.Await("the check to pass", func() bool { return len(c.consul.Passing("web")) == 1 })
	alloc := c.onlyAlloc(t)
	before := c.TaskState(alloc, "web").Restarts
	c.File("sick", "")
	c.Await("a restart", func() bool { return c.TaskState(alloc, "web").Restarts > before })
}
