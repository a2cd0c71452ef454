package client

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/model"
)

func (c *cluster) database() string { return filepath.Join(c.config.StateDir, "drover-client.db") }

func (c *cluster) loseDatabase() {
	c.crash()
	must.NoError(c.t, os.Remove(c.database()))
}

func TestLostDatabaseLetsBatchWorkFinishOnce(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(f.Alloc("a", "batch", f.Task("first", f.Prestart, f.Exits(sec, 0)), f.Task("t", f.Exits(time.Minute, 0)), f.Task("last", f.Poststop, f.Exits(sec, 0))))
		pass(2 * sec)
		c.loseDatabase()
		c.start()
		pass(sec)
		must.Eq(t, "running", c.seen("a").Status)
		c.restart()
		pass(2 * time.Minute)
		must.Eq(t, "complete", c.seen("a").Status)
		must.Len(t, 3, c.driver.Processes())
		must.SliceEmpty(t, c.driver.Calls("Signal"))
	})
}

func TestLostDatabaseStopsServicesProperlyBeforeAnythingStarts(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		var d diary
		c.provided(d.of("A"))
		for _, id := range []string{"wanted", "stopped", "forgotten"} {
			c.put(service(id, f.Stubborn))
		}
		pass(sec)
		c.loseDatabase()
		c.stop("stopped")
		c.edit(func() { delete(c.allocs, "forgotten") })
		c.put(service("new"))
		d.take()
		c.start()
		pass(4 * sec)
		must.Len(t, 3, c.driver.Processes())
		must.False(t, c.seen("wanted").Released || c.seen("stopped").Released)
		must.StrContains(t, c.seen("new").WaitingFor, "records do not account for")

		pass(2 * sec)
		must.Eq(t, []string{"new/t/1"}, c.running())
		must.True(t, c.seen("wanted").Released && c.seen("stopped").Released)
		must.SliceContains(t, c.stopped, "wanted")
		must.StrContains(t, c.story("wanted", "t"), "found its tasks by inspection")
		must.Len(t, 2, slices.DeleteFunc(d.take(), func(line string) bool { return line != "release A" }))
	})
}

func TestDamagedRecordCostsOnlyItsAllocation(t *testing.T) {
	for _, table := range []store.Table{store.Assignments, store.Progress, store.Provisions} {
		simulate(t, func(t *testing.T, c *cluster) {
			c.put(service("whole"))
			c.put(service("damaged"))
			pass(sec)
			c.client.Shutdown()
			state, err := store.Open(c.config.StateDir, false)
			must.NoError(t, err)
			torn := []byte(`{"Seq":`)
			must.NoError(t, state.Write(store.Change{Table: table, Key: "damaged", Value: torn}, store.Change{Table: store.Node, Key: recordKey, Value: torn}))
			must.NoError(t, state.Close())
			c.start()
			pass(sec)
			must.Eq(t, []string{"whole/t/1"}, c.running())
			must.True(t, c.seen("damaged").Released)
		})
	}
}

func TestTaskThatTheRecordsMissEndsBeforeItsNextStartOrRelease(t *testing.T) {
	for name, lose := range map[string]func(*cluster, []byte){
		"the driver's records": func(c *cluster, _ []byte) { c.driver.LoseRecords() },
		"an old database":      func(c *cluster, old []byte) { must.NoError(c.t, os.WriteFile(c.database(), old, 0o600)) },
		"both": func(c *cluster, _ []byte) {
			c.driver.LoseRecords()
			must.NoError(c.t, os.Remove(c.database()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *cluster) {
				c.put(service("wanted", f.Stubborn, f.Restarts(5, "fail")))
				c.put(service("stopped", f.Stubborn, f.Restarts(5, "fail")))
				pass(sec)
				old, err := os.ReadFile(c.database())
				must.NoError(t, err)
				c.driver.Exit(attempt("wanted", 1), driver.Exit{Code: 1})
				c.driver.Exit(attempt("stopped", 1), driver.Exit{Code: 1})
				pass(10 * sec)
				c.crash()
				lose(c, old)
				c.stop("stopped")
				c.driver.Intercept(func(_ context.Context, call fake.Call) error {
					if call.Method == "End" || call.Method == "Destroy" && call.ID.Attempt == 2 {
						return errors.New("engine is down")
					}
					return nil
				})
				c.start()
				pass(time.Minute)
				must.Len(t, 2, c.running())
				must.Len(t, 4, c.driver.Processes())
				must.False(t, c.seen("stopped").Released)

				c.driver.Intercept(nil)
				pass(time.Minute)
				must.True(t, c.seen("stopped").Released)
				for _, p := range c.driver.Processes()[:4] {
					must.Eq(t, driver.Exited, p.State)
				}
			})
		})
	}
}

func TestAnotherAgentsTaskIsLeftAlone(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		_, err := c.driver.Start(t.Context(), &driver.Task{ID: attempt("other", 1), SharedDir: "/elsewhere/other/alloc"})
		must.NoError(t, err)
		c.driver.LoseRecords()
		c.restart()
		c.put(service("a"))
		pass(time.Minute)
		must.Eq(t, []string{"other/t/1", "a/t/1"}, c.running())
	})
}

func TestLostSecretComesBackFromTheDatabase(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		before := c.client.credentials
		must.NoError(t, os.Remove(filepath.Join(c.config.StateDir, "secret-id")))
		c.restart()
		must.Eq(t, before, c.client.credentials)
	})
}

func TestShortDatabaseNamesTheFileAndTheWayOut(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.client.Shutdown()
		must.NoError(t, os.Truncate(c.database(), 8192))
		_, err := New(c.config)
		must.ErrorContains(t, err, c.database()+" is damaged")
		must.ErrorContains(t, err, "Move that file away")
	})
}

func TestCollectedAllocationIsReportedAsItEnded(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(batch("finished", f.Exits(2*sec, 0)))
		c.put(batch("cut-short"))
		pass(sec)
		snapshot := []*model.Allocation{c.alloc("finished"), c.alloc("cut-short")}
		c.stop("cut-short")
		pass(2 * sec)
		c.client.CollectAll()
		c.edit(func() { c.down = true })
		pass(sec)
		c.put(snapshot[0])
		c.put(snapshot[1])
		c.edit(func() { c.down, c.stopped = false, nil })
		pass(10 * sec)
		must.Eq(t, "complete", c.seen("finished").Status)
		must.Eq(t, []string{"cut-short"}, c.stopped)
		must.Len(t, 2, c.driver.Processes())
	})
}

func TestLostDatabaseLeavesACSIPluginRunning(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("plugin", func(t *api.Task) { t.CSIPluginConfig = &api.TaskCSIPluginConfig{ID: "p"} }))
		pass(sec)
		c.loseDatabase()
		c.start()
		pass(time.Minute)
		must.Eq(t, []string{"plugin/t/1"}, c.running())
		c.stop("plugin")
		pass(sec)
		must.SliceEmpty(t, c.running())
	})
}

// twin is a second driver on the engine of the first, so it takes the first's tasks for strays.
type twin struct {
	driver.Driver
	first *fake.Driver
}

func (twin) Name() string                   { return "twin" }
func (d twin) Inventory() driver.Inventory  { return d }
func (twin) List() ([]driver.TaskID, error) { return nil, nil }

func (d twin) Strays(context.Context) (strays []driver.Stray, _ error) {
	for _, p := range d.first.Processes() {
		strays = append(strays, driver.Stray{
			AllocID: p.Task.ID.AllocID, SharedDir: p.Task.SharedDir,
			Is:  func(id driver.TaskID) bool { return id == p.Task.ID },
			End: func(ctx context.Context) error { return d.first.Kill(ctx, p.Task.ID) },
		})
	}
	return strays, nil
}

func TestTwoDriversOnOneEngineLeaveEachOthersTasksAlone(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.put(service("a"))
		pass(sec)
		c.config.Drivers = append(c.config.Drivers, twin{c.driver, c.driver})
		c.restart()
		pass(time.Minute)
		must.Eq(t, []string{"a/t/1"}, c.running())
	})
}
