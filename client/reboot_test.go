package client

import (
	"context"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	f "github.com/drover/drover/client/internal/fixture"
)

// reboot has the machine go down in the given way, with the agent first.
func (c *cluster) reboot(down func()) {
	c.crash()
	down()
	c.config.BootID += "+"
	c.start()
}

func TestRebootStartsTasksAgainAtNoCost(t *testing.T) {
	// Each driver has its own way to tell of a task that the machine took down.
	for name, exit := range map[string]*driver.Exit{
		"no record": nil, "no exit code": {Unknown: true}, "an engine's guess": {Code: 255}, "a shutdown's signal": {Code: 143, Signal: 15},
	} {
		for _, jobType := range []string{"service", "batch"} {
			t.Run(name+" "+jobType, func(t *testing.T) {
				simulate(t, func(t *testing.T, c *cluster) {
					c.put(f.Alloc("a", jobType, f.Task("t")))
					pass(sec)
					c.reboot(func() {
						if exit == nil {
							c.driver.Reboot()
						} else {
							c.driver.Exit(attempt("a", 1), *exit)
						}
					})
					pass(0)
					must.Eq(t, []string{"a/t/2"}, c.running())
					must.Eq(t, 0, c.seen("a").Tasks["t"].Restarts)
					must.StrContains(t, c.story("a", "t"), "The node rebooted")

					c.driver.Exit(attempt("a", 2), driver.Exit{Unknown: true})
					pass(sec)
					must.Eq(t, "failed", c.seen("a").Status, must.Sprint("the reboot excuses only the attempt that it ended"))
				})
			})
		}
	}
}

func TestBatchResultOutlivesAReboot(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(batch("good"))
		c.put(batch("bad"))
		c.put(batch("unheard", f.Exits(2*sec, 0)))
		pass(sec)
		c.edit(func() { c.refuseReports = true })
		pass(2 * sec)
		c.reboot(func() {
			c.driver.Exit(attempt("good", 1), driver.Exit{})
			c.driver.Exit(attempt("bad", 1), driver.Exit{Code: 3})
		})
		pass(10 * sec)
		c.edit(func() { c.refuseReports = false })
		pass(10 * sec)
		must.Len(t, 3, c.driver.Processes())
		must.Eq(t, []string{"complete", "failed", "complete"}, []string{c.seen("good").Status, c.seen("bad").Status, c.seen("unheard").Status})
		must.SliceEmpty(t, c.stopped)
	})
}

func TestRebootKeepsTheOrderOfHooks(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(f.Alloc("a", "service", f.Task("after", f.Poststart, f.Sidecar), f.Task("t"),
			f.Task("side", f.Prestart, f.Sidecar), f.Task("first", f.Prestart, f.Exits(sec, 0))))
		pass(2 * sec)
		c.reboot(func() {
			c.driver.Reboot()
			c.driver.Intercept(func(_ context.Context, call fake.Call) error {
				if call.Method == "Inspect" {
					time.Sleep(map[string]time.Duration{"side": 2 * sec, "t": sec}[call.ID.Task])
				}
				return nil
			})
		})
		pass(10 * sec)
		must.Eq(t, []string{"a/side/2", "a/t/2", "a/after/2"}, c.running())
		must.Len(t, 7, c.driver.Processes())
		c.driver.Intercept(nil)
		pass(10 * sec)
	})
}

func TestCodeZeroThatAnEngineMakesUpAfterARebootFinishesNoWork(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(batch("a"))
		pass(sec)
		c.reboot(func() {
			c.driver.Intercept(func(_ context.Context, call fake.Call) error {
				if call.Method == "Inspect" && call.ID.Attempt == 1 {
					time.Sleep(sec)
					c.driver.Exit(call.ID, driver.Exit{})
				}
				return nil
			})
		})
		pass(5 * sec)
		must.Eq(t, []string{"a/t/2"}, c.running())
	})
}

func TestEngineThatIsSlowToNoticeARebootCostsNoRestart(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a"))
		pass(sec)
		c.reboot(func() {})
		pass(15 * sec)
		c.driver.Exit(attempt("a", 1), driver.Exit{Unknown: true})
		pass(sec)
		must.Eq(t, []string{"a/t/2"}, c.running())
	})
}
