package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

func sticky(id, previous string, options ...f.Option) *model.Allocation {
	alloc := service(id, options...)
	alloc.JobID, alloc.Previous, alloc.TaskGroup().EphemeralDisk.Sticky = "job", previous, new(true)
	return alloc
}

func migrating(id, previous string) *model.Allocation {
	alloc := sticky(id, previous)
	alloc.TaskGroup().EphemeralDisk.Migrate = new(true)
	return alloc
}

func (c *cluster) runWithData(alloc *model.Allocation, data string) {
	c.put(alloc)
	pass(sec)
	must.NoError(c.t, os.WriteFile(c.path(alloc.ID, "alloc", "data", "db"), []byte(data), 0o600))
}

// Version 1 never runs, and may or may not have moved the data. The servers may name either predecessor.
func TestStickyDiskPassesAnAllocationThatNeverRan(t *testing.T) {
	for _, moved := range []bool{false, true} {
		for _, previous := range []string{"v0", "v1"} {
			simulate(t, func(t *testing.T, c *cluster) {
				c.provided(func(alloc provide.Alloc) *provide.Provision {
					return &provide.Provision{Prepare: func(ctx context.Context, _ string) error {
						if alloc.Look().Alloc.ID == "v1" {
							<-ctx.Done()
						}
						return ctx.Err()
					}}
				})
				c.runWithData(sticky("v0", "", f.Stubborn), "rows")
				must.NoError(t, os.WriteFile(c.path("v0", "alloc", "logs", "t.stdout.0"), []byte("said"), 0o600))
				c.stop("v0")
				c.put(sticky("v1", "v0"))
				if pass(sec); moved {
					pass(10 * sec)
				}
				c.change("v1", func(a *model.Allocation) { a.Desired, a.Next = "stop", "v2" })
				pass(10 * sec)
				c.client.CollectAll()

				var exported bytes.Buffer
				must.NoError(t, c.client.ExportDisk(previous, &exported))
				must.StrContains(t, exported.String(), "rows")
				c.put(sticky("v2", previous))
				pass(sec)
				must.FileContains(t, c.path("v2", "alloc", "data", "db"), "rows")
				must.FileContains(t, c.path("v0", "alloc", "logs", "t.stdout.0"), "said")
			})
		}
	}
}

func TestStickyDiskOutlivesARestore(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.runWithData(sticky("v0", ""), "old rows")
		snapshot := c.alloc("v0")
		c.stop("v0")
		c.runWithData(sticky("v1", "v0", f.Stubborn), "new rows")
		c.client.CollectAll()
		c.edit(func() { c.down = true })
		pass(sec)
		c.put(snapshot)
		c.edit(func() { delete(c.allocs, "v1"); c.down = false })
		pass(4 * sec)
		c.put(sticky("again", "v0"))
		pass(time.Minute)
		must.FileContains(t, c.path("again", "alloc", "data", "db"), "new rows")
		old, next := c.driver.Processes()[1], c.driver.Processes()[2]
		must.False(t, next.StartedAt.Before(old.FinishedAt))
	})
}

func TestEmptyDiskIsNeverSilent(t *testing.T) {
	unreachable := func(context.Context) error { return errors.New("no path to its node") }
	for name, tc := range map[string]struct {
		alloc *model.Allocation
		fetch func(context.Context) error
		gone  bool
		after time.Duration
		why   string
	}{
		"sticky elsewhere": {alloc: sticky("a", "old"), why: "it ran on another node"},
		"collected":        {alloc: migrating("a", "old"), fetch: func(context.Context) error { return model.NotFound.Errorf("collected") }, why: "collected"},
		"unreachable":      {alloc: migrating("a", "old"), fetch: unreachable, after: time.Minute, why: "no path"},
		"down":             {alloc: migrating("a", "old"), fetch: unreachable, gone: true, after: 3 * sec, why: "no path"},
		"frozen":           {alloc: migrating("a", "old"), fetch: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, after: 92 * sec, why: "nothing arrived"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				c.config.FetchDisk = func(ctx context.Context, _ string) (io.ReadCloser, error) { return nil, tc.fetch(ctx) }
				c.restart()
				c.edit(func() { c.advice.PreviousGone = tc.gone })
				began := time.Now()
				c.put(tc.alloc)
				pass(2 * time.Minute)
				must.Eq(t, tc.after, c.driver.Processes()[0].StartedAt.Sub(began))
				must.StrContains(t, c.story("a", "t"), "Starting with an empty disk")
				must.StrContains(t, c.story("a", "t"), tc.why)
			})
		})
	}
}

func TestMigrationOutwaitsARestartOfTheOtherAgent(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		old, back := allocdir.For(t.TempDir(), "old"), time.Now().Add(20*sec)
		must.NoError(t, old.Make())
		must.NoError(t, os.WriteFile(old.Path(allocdir.Data, "db"), []byte("rows"), 0o600))
		c.config.FetchDisk = func(context.Context, string) (io.ReadCloser, error) {
			if time.Now().Before(back) {
				return nil, errors.New("no path to its node")
			}
			var archive bytes.Buffer
			return io.NopCloser(&archive), old.Export(&archive, nil)
		}
		c.restart()
		c.put(migrating("a", "old"))
		pass(10 * sec)
		must.StrContains(t, c.seen("a").WaitingFor, "no path to its node")
		pass(time.Minute)
		must.FileContains(t, c.path("a", "alloc", "data", "db"), "rows")
	})
}

func TestDiskIsPassedOnByANodeThatNeverGotIt(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		back := time.Now().Add(10 * sec)
		c.config.FetchDisk = func(_ context.Context, id string) (io.ReadCloser, error) {
			if time.Now().Before(back) {
				return nil, errors.New("no path to its node")
			}
			return io.NopCloser(strings.NewReader("the disk of " + id)), nil
		}
		c.restart()
		c.put(migrating("v1", "v0"))
		pass(sec)
		c.stop("v1")
		pass(10 * sec)
		var exported strings.Builder
		must.NoError(t, c.client.ExportDisk("v1", &exported))
		must.Eq(t, "the disk of v0", exported.String())
	})
}
