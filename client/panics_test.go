package client

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/rpc"
)

func TestPanicInADriverFailsOnlyItsAllocation(t *testing.T) {
	for _, method := range []string{"Start", "Inspect", "Wait", "Signal"} {
		t.Run(method, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				var panicked atomic.Bool
				c.driver.Intercept(func(_ context.Context, call fake.Call) error {
					if call.Method == method && call.ID.AllocID == "bad" && !panicked.Swap(true) {
						panic("bug")
					}
					return nil
				})
				c.put(service("good"))
				c.put(service("bad", f.Restarts(5, "delay")))
				pass(sec)
				_ = c.client.Signal(t.Context(), "bad", "", "HUP")
				pass(time.Minute)
				must.Eq(t, []string{"good/t/1"}, c.running())
				must.Eq(t, "failed", c.seen("bad").Status)
				must.StrContains(t, c.story("bad", "t"), `internal error in driver "fake"`)
			})
		})
	}
}

func TestPanicInAProviderFailsOnlyItsAllocation(t *testing.T) {
	for _, hook := range []string{"For", "Acquire", "Prepare", "Run", "goroutine", "Withdraw", "Release"} {
		t.Run(hook, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				var d diary
				c.provided(d.of("A"), func(alloc provide.Alloc) *provide.Provision {
					at := func(name string) error {
						if name == hook && alloc.Look().Alloc.ID == "bad" {
							panic("bug")
						}
						return nil
					}
					_ = at("For")
					return &provide.Provision{
						Acquire:  func(context.Context) error { return at("Acquire") },
						Prepare:  func(context.Context, string) error { return at("Prepare") },
						Withdraw: func(context.Context, string) { _ = at("Withdraw") },
						Release:  func(context.Context) error { return at("Release") },
						Run: func(context.Context) {
							_ = at("Run")
							go provide.Guard(alloc, "thing B", func() { _ = at("goroutine") })()
						},
					}
				})
				c.put(service("good"))
				c.put(service("bad", f.Restarts(5, "delay")))
				pass(sec)
				if hook == "Withdraw" || hook == "Release" {
					c.stop("bad")
					pass(sec)
					must.True(t, c.seen("bad").Released)
				} else {
					must.Eq(t, "failed", c.seen("bad").Status)
				}
				must.Eq(t, []string{"good/t/1"}, c.running())
				must.StrContains(t, c.story("bad", "t"), "internal error in thing B")
				must.Eq(t, hook != "For", slices.Contains(d.take(), "release A"))
			})
		})
	}
}

type badFingerprint struct{ *fake.Driver }

func (badFingerprint) Fingerprint(context.Context) driver.Fingerprint { panic("bug") }

func TestPanicInWorkForTheWholeNodeEndsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		var runs atomic.Int32
		c.config.Drivers = append(c.config.Drivers, badFingerprint{fake.New("bad")})
		c.config.Providers = func(*provide.Node) ([]*provide.Provider, error) {
			return []*provide.Provider{{ID: "a", Title: "thing A", Run: func(context.Context) {
				if runs.Add(1) == 1 {
					panic("bug")
				}
			}, Methods: map[string]rpc.Invoker{"m": func(context.Context, *rpc.Invocation) (json.RawMessage, error) { panic("bug") }}}}, nil
		}
		c.restart()
		pass(time.Minute)
		must.Eq(t, 2, runs.Load())
		must.False(t, c.client.Facts().Drivers["bad"].Healthy)
		_, err := c.client.Invoke(t.Context(), &rpc.Invocation{Method: "m"})
		must.ErrorContains(t, err, "internal error in thing A")
	})
}

// An allocation whose setup cannot be restored must not be reported failed beside its tasks.
func TestFailedRestoreStopsTasksBeforeItIsReported(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a", f.Stubborn))
		pass(sec)
		c.provided(func(provide.Alloc) *provide.Provision { panic("bug") })
		pass(4 * sec)
		must.Eq(t, "running", c.seen("a").Status)
		pass(2 * sec)
		must.Eq(t, "failed", c.seen("a").Status)
		must.True(t, c.driver.Processes()[0].Destroyed)
	})
}
