package client

import (
	"context"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/provide"
)

// withStuckPoststop runs an allocation whose poststop task is never prepared.
func (c *cluster) withStuckPoststop(jobType string, main ...f.Option) {
	c.provided(func(alloc provide.Alloc) *provide.Provision {
		return &provide.Provision{Prepare: func(ctx context.Context, task string) error {
			if task == "last" {
				alloc.WaitFor(task, "a missing variable")
				<-ctx.Done()
			}
			return ctx.Err()
		}}
	})
	c.put(f.Alloc("a", jobType, f.Task("t", main...), f.Task("last", f.Poststop)))
	pass(sec)
}

func (c *cluster) purge(id string) {
	c.edit(func() { c.advice.Purged = true })
	c.stop(id)
}

func TestPoststopTaskThatCannotStartIsGivenUp(t *testing.T) {
	for name, tc := range map[string]struct {
		main  []f.Option
		end   func(*cluster)
		after time.Duration
	}{
		"purge":              {end: func(c *cluster) { c.purge("a") }, after: 20 * sec},
		"slow main task":     {main: []f.Option{f.Delay(40 * sec)}, end: func(c *cluster) { c.purge("a") }, after: 50 * sec},
		"stop":               {end: func(c *cluster) { c.stop("a") }, after: 5 * time.Minute},
		"stop, then a purge": {end: func(c *cluster) { c.stop("a"); pass(time.Minute); c.purge("a") }, after: 20 * sec},
		"failure":            {end: func(c *cluster) { c.driver.Exit(attempt("a", 1), driver.Exit{Code: 1}) }, after: 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				c.withStuckPoststop("service", tc.main...)
				tc.end(c)
				pass(tc.after - sec)
				must.Eq(t, "a missing variable", c.seen("a").WaitingFor)
				pass(sec)
				must.Eq(t, "failed", c.seen("a").Status)
				must.StrContains(t, c.story("a", "last"), "it was waiting for a missing variable")
				must.Len(t, 1, c.driver.Processes())
			})
		})
	}
}

func TestPoststopTaskOfFinishedWorkWaitsUntilAStop(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.withStuckPoststop("batch", f.Exits(sec, 0))
		pass(10 * time.Minute)
		must.False(t, c.seen("a").Released)
		c.stop("a")
		pass(sec)
		must.True(t, c.seen("a").Released)
	})
}

func TestPurgeEndsThePoststopTasksRestartsButNotItsRun(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(f.Alloc("retries", "service", f.Task("t"), f.Task("last", f.Poststop, f.Exits(sec, 1), f.Restarts(100, "fail"))))
		c.put(f.Alloc("works", "service", f.Task("t"), f.Task("last", f.Poststop, f.Exits(10*time.Minute, 0))))
		pass(sec)
		c.purge("retries")
		c.purge("works")
		pass(30 * sec)
		must.True(t, c.seen("retries").Released)
		c.client.CollectAll()
		must.Eq(t, []string{"works"}, c.allocDirs())
		must.Eq(t, "running", c.seen("works").Tasks["last"].State)
		pass(10 * time.Minute)
		must.Eq(t, "complete", c.seen("works").Status)
	})
}
