package client

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func TestStopOnClientAfterCountsTheTimeThatTheAgentWasDown(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		for id, limit := range map[string]time.Duration{"a": time.Minute, "b": time.Minute, "c": 2 * time.Minute} {
			alloc := service(id)
			alloc.TaskGroup().Disconnect = &api.DisconnectStrategy{StopOnClientAfter: &limit}
			c.put(alloc)
		}
		pass(20 * sec)
		heard := c.client.Stats().LastHeartbeat
		c.crash()
		c.edit(func() { c.down = true })
		pass(45 * sec)
		c.start()
		pass(3 * time.Minute)
		stops := map[string]time.Duration{}
		for _, call := range c.driver.Calls("Signal") {
			stops[call.ID.AllocID] = call.Time.Sub(heard)
		}
		must.Eq(t, map[string]time.Duration{"a": time.Minute, "b": time.Minute, "c": 2 * time.Minute}, stops)
	})
}

func TestAllocationThatArrivesWhileHeartbeatsFailGetsItsFullTime(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		pass(sec)
		c.edit(func() { c.deaf = true })
		pass(2 * time.Minute)
		alloc := service("a")
		alloc.TaskGroup().Disconnect = &api.DisconnectStrategy{StopOnClientAfter: new(time.Minute)}
		c.put(alloc)
		pass(59 * sec)
		must.Len(t, 1, c.running())
		pass(sec)
		must.SliceEmpty(t, c.running())
	})
}
