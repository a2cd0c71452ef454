package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

// provided gives the cluster's client one provider for each of the functions.
func (c *cluster) provided(makers ...func(provide.Alloc) *provide.Provision) {
	c.config.Providers = func(*provide.Node) (all []*provide.Provider, _ error) {
		for i, build := range makers {
			all = append(all, &provide.Provider{ID: fmt.Sprint(i), Title: "thing " + string(rune('A'+i)), For: build})
		}
		return all, nil
	}
	c.restart()
}

// held gives the test the allocation as a provider sees it.
func (c *cluster) held() func() provide.Alloc {
	var latest provide.Alloc
	c.provided(func(alloc provide.Alloc) *provide.Provision {
		latest = alloc
		return new(provide.Provision)
	})
	return func() provide.Alloc { return latest }
}

type diary struct {
	mu    sync.Mutex
	lines []string
}

func (d *diary) note(line string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, line)
	return nil
}

// take returns the lines since the last call.
func (d *diary) take() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer func() { d.lines = nil }()
	return d.lines
}

func (d *diary) of(name string) func(provide.Alloc) *provide.Provision {
	return func(provide.Alloc) *provide.Provision {
		return &provide.Provision{
			Acquire:  func(context.Context) error { return d.note("acquire " + name) },
			Prepare:  func(context.Context, string) error { return d.note("prepare " + name) },
			Withdraw: func(context.Context, string) { _ = d.note("withdraw " + name) },
			Release:  func(context.Context) error { return d.note("release " + name) },
			Run: func(ctx context.Context) {
				<-ctx.Done()
				_ = d.note("ran")
			},
		}
	}
}

func TestProvidersKeepTheirOrder(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		var d diary
		c.provided(d.of("a"), d.of("b"))
		c.put(service("x"))
		pass(0)
		must.Eq(t, []string{"acquire a", "acquire b", "prepare a", "prepare b"}, d.take())

		c.restart()
		pass(sec)
		must.Eq(t, []string{"ran", "ran"}, d.take())
		must.NoError(t, c.client.Restart(t.Context(), "x", RestartRequest{}))
		pass(0)
		must.Eq(t, []string{"withdraw b", "withdraw a", "prepare a", "prepare b"}, d.take())

		c.stop("x")
		pass(0)
		must.Eq(t, []string{"withdraw b", "withdraw a", "ran", "ran", "release b", "release a"}, d.take())
		must.True(t, c.seen("x").Released)
	})
}

func TestStopCutsPreparationShort(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.provided(func(alloc provide.Alloc) *provide.Provision {
			return &provide.Provision{Prepare: func(ctx context.Context, task string) error {
				alloc.WaitFor(task, "a key")
				<-ctx.Done()
				return ctx.Err()
			}}
		})
		c.put(service("x"))
		pass(1000 * sec)
		must.Eq(t, "a key", c.seen("x").WaitingFor)
		c.stop("x")
		pass(0)
		must.Eq(t, "complete", c.seen("x").Status)
		must.SliceEmpty(t, c.driver.Calls("Start"))
	})
}

func TestShutdownDelayRunsFromTheWithdrawal(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.provided(func(alloc provide.Alloc) *provide.Provision {
			return &provide.Provision{Withdraw: func(ctx context.Context, task string) {
				alloc.WaitFor(task, "the catalog")
				retry.Sleep(ctx, 3*sec)
			}}
		})
		c.put(service("x", f.Delay(4*sec)))
		pass(sec)
		c.stop("x")
		pass(2 * sec)
		must.Eq(t, "the catalog", c.seen("x").WaitingFor)
		pass(4 * sec)
		must.SliceEmpty(t, c.driver.Calls("Signal"))
		pass(sec)
		must.True(t, c.seen("x").Released)
	})
}

func TestFailedReleaseHoldsTheAllocation(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		failures := 5
		c.provided(func(provide.Alloc) *provide.Provision {
			return &provide.Provision{Release: func(context.Context) error {
				if failures--; failures >= 0 {
					return errors.New("busy")
				}
				return nil
			}}
		})
		c.put(batch("x", f.Exits(sec, 0)))
		pass(3 * sec)
		must.Eq(t, "thing A to be released: busy", c.seen("x").WaitingFor)
		pass(5 * sec)
		must.Eq(t, "complete", c.seen("x").Status)
	})
}

func TestProviderRestartsAndFailsATask(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		alloc := c.held()
		c.put(service("x", f.Restarts(1, "fail"), f.Delay(sec)))
		pass(0)
		for range 3 {
			must.NoError(t, alloc().Restart("t", "new file", false))
			must.ErrorIs(t, alloc().Signal(t.Context(), "t", "SIGHUP", "new file"), lifecycle.ErrNotRunning)
			pass(2 * sec)
		}
		must.NoError(t, alloc().Restart("t", "unhealthy", true))
		pass(10 * sec)
		must.Eq(t, 4, c.seen("x").Tasks["t"].Restarts)
		must.NoError(t, alloc().Restart("t", "unhealthy", true))
		pass(10 * sec)
		must.Eq(t, "failed", c.seen("x").Status)

		c.put(service("y", f.Restarts(5, "delay")))
		pass(0)
		alloc().Fail("t", "the script failed")
		pass(0)
		must.Eq(t, "failed", c.seen("y").Status)
		must.True(t, slices.ContainsFunc(c.seen("y").Tasks["t"].Events, func(e *api.TaskEvent) bool { return e.DisplayMessage == "the script failed" }))
		must.Len(t, 6, c.driver.Calls("Start"))
	})
}

func TestWhatAProviderSavesOrPublishesOutlivesTheAgent(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		alloc := c.held()
		c.put(service("x"))
		pass(0)
		must.NoError(t, alloc().Save("count", 7))
		alloc().Publish(func(p *model.Provided) { p.Network = &api.AllocNetworkStatus{Address: "192.0.2.1"} })
		pass(0)
		before := c.seen("x").Seq
		c.crash()
		c.start()
		pass(sec)

		var count int
		found, err := alloc().Load("count", &count)
		must.NoError(t, err)
		must.True(t, found)
		must.Eq(t, 7, count)
		must.Greater(t, before, c.seen("x").Seq)
		must.Eq(t, "192.0.2.1", c.seen("x").Network.Address)
	})
}

func TestGrantsReachTheEnvironmentInOrder(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		alloc := c.held()
		c.put(service("x", func(task *api.Task) { task.Env = map[string]string{"B": "own", "C": "own", "D": "${A} ${C}"} }))
		pass(0)
		alloc().Grant("one", "", provide.Grant{Env: map[string]string{"A": "granted", "B": "granted"}})
		alloc().Grant("two", "t", provide.Grant{TemplateEnv: map[string]string{"C": "rendered"}})
		env, err := alloc().Env("t")
		must.NoError(t, err)
		must.Eq(t, []string{"granted", "own", "rendered", "granted rendered"}, []string{env.Vars["A"], env.Vars["B"], env.Vars["C"], env.Vars["D"]})
	})
}
