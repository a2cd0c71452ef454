package container

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
)

// stuckEngine has one container, whose state nothing changes but its removal.
type stuckEngine struct {
	mu                              sync.Mutex
	state                           *container.State
	labels                          map[string]string
	release, cgroups                string
	refusesSignals, refusesToRemove bool
}

func serveStuck(t *testing.T, socket string) *stuckEngine {
	listener, err := net.Listen("unix", socket)
	must.NoError(t, err)
	e := new(stuckEngine)
	server := &http.Server{Handler: e}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	t.Cleanup(func() { server.Close() })
	return e
}

func (e *stuckEngine) change(edit func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	edit()
}

func (e *stuckEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Server", e.release)
	switch call := path.Base(r.URL.Path); {
	case call == "_ping", call == "info":
		fmt.Fprintf(w, `{"ServerVersion": %q, "CgroupVersion": %q}`, e.release, e.cgroups)
	case e.state == nil:
		http.Error(w, "no such container", http.StatusNotFound)
	case strings.HasSuffix(r.URL.Path, "/containers/json"):
		_ = json.NewEncoder(w).Encode([]container.Summary{{ID: "c", State: e.state.Status, Labels: e.labels}})
	case call == "json":
		_ = json.NewEncoder(w).Encode(container.InspectResponse{ID: "c", State: e.state, Config: &container.Config{Labels: e.labels}})
	case r.Method == http.MethodDelete && !e.refusesToRemove:
		e.state = nil
	case r.Method == http.MethodDelete, e.refusesSignals:
		http.Error(w, "not in this state", http.StatusForbidden)
	}
}

// launched gives the driver the record that it finds after a restart.
func launched(t *testing.T, d *Docker, e *stuckEngine, state container.State, seenRunning bool) (driver.TaskID, *task) {
	id := driver.TaskID{AllocID: "a", Task: "t"}
	task, err := d.tasks.findOrAdd(id)
	must.NoError(t, err)
	task.rec = record{Task: "t", Name: "t-a", Container: "c", Launched: true, PublishesPorts: true, Logs: driver.Logs{Disabled: true}}
	if seenRunning {
		task.rec.StartedAt = time.Now()
	}
	task.destroyed = true // which keeps the record off the disk
	e.change(func() { e.state, e.labels = &state, map[string]string{markLabel: d.tasks.ownMark()} })
	return id, task
}

func passTime(t *task) {
	for _, at := range []*time.Time{&t.emptySince, &t.killedAt} {
		if !at.IsZero() {
			*at = at.Add(-exitNoticeTimeout)
		}
	}
}

func TestEveryStateLeadsToAnEnd(t *testing.T) {
	d, socket := offlineDocker(t)
	e, ctx := serveStuck(t, socket), t.Context()
	d.sweeper.Do(func() {})
	for _, status := range []container.ContainerState{
		"created", "configured", "initialized", "running", "paused", "restarting", "stopping", "stopped", "exited", "removing", "dead", "unknown", "",
	} {
		for bits := range 1 << 5 {
			has := func(bit int) bool { return bits&(1<<bit) != 0 }
			state := container.State{Status: status, Running: status == "running" || status == "paused", Paused: status == "paused"}
			if has(0) {
				state.Pid = 1 << 30
			}
			if has(1) {
				state.StartedAt = "2020-01-01T00:00:00Z"
			}
			id, task := launched(t, d, e, state, has(2))
			e.change(func() { e.refusesSignals = has(3) })
			d.plugin.RemoveContainers = has(4)
			about := must.Sprintf("%q, case %05b", status, bits)

			var seen driver.Status
			for range 3 {
				var err error
				seen, err = d.Inspect(ctx, id)
				if must.NoError(t, err, about); seen.State == driver.Running {
					_ = d.Kill(ctx, id) // what counts is that it ends
					passTime(task)
				}
			}
			must.NotEq(t, driver.Running, seen.State, about)
			if seen.State == driver.Exited && status != "exited" && status != "stopped" {
				must.False(t, seen.Exit.Succeeded(), about)
			}
			must.NoError(t, d.Destroy(ctx, id), about)
			e.change(func() { must.True(t, e.state == nil || !has(4) && isOver(status), about) })
		}
	}
}

func TestAContainerThatCannotBeRemovedIsLeftOnlyIfItHoldsNothing(t *testing.T) {
	d, socket := offlineDocker(t)
	e := serveStuck(t, socket)
	e.change(func() { e.refusesToRemove = true })
	for state, left := range map[container.State]bool{
		{Status: "created"}: true, {Status: "dead"}: true, {Status: "removing"}: true,
		{Status: "initialized", Pid: 1 << 30}: false, {Status: "running", Running: true, Pid: 1 << 30}: false,
	} {
		id, _ := launched(t, d, e, state, false)
		must.Eq(t, left, d.Destroy(t.Context(), id) == nil, must.Sprint(state))
	}
}

func TestAStrayIsWhateverHasNotEnded(t *testing.T) {
	d, socket := offlineDocker(t)
	e := serveStuck(t, socket)
	d.tasks.mark = "own"
	for status, count := range map[container.ContainerState]int{"running": 1, "paused": 1, "stopping": 1, "initialized": 1, "exited": 0} {
		e.change(func() { e.state, e.labels = &container.State{Status: status}, map[string]string{markLabel: "own"} })
		strays, err := d.Inventory().Strays(t.Context())
		must.NoError(t, err)
		must.Len(t, count, strays, must.Sprint(status))
		for _, stray := range strays {
			must.NoError(t, stray.End(t.Context()))
			e.change(func() { must.Nil(t, e.state) })
		}
	}
}

func TestAnEngineThatIsReplacedBetweenFingerprintsIsDescribedAnew(t *testing.T) {
	d, socket := offlineDocker(t)
	e := serveStuck(t, socket)
	for _, release := range []string{"20.1", "26.1"} {
		e.change(func() { e.release = release })
		must.Eq(t, release, d.Fingerprint(t.Context()).Attributes["driver.docker.version"])
	}
}

func TestAStartKnowsTheFactsOfAnEngineThatWasJustReplaced(t *testing.T) {
	d, socket := offlineDocker(t)
	e, dialect := serveStuck(t, socket), d.dialect.(dockerDialect)
	for release, cgroups := range map[string]string{"20.1": "1", "26.1": "2"} {
		e.change(func() { e.release, e.cgroups = release, cgroups })
		facts, err := dialect.facts.of(t.Context(), dialect, d.engines[plugin.DefaultSocket])
		must.NoError(t, err)
		must.Eq(t, cgroups == "2", facts.cgroupsV2)
	}
}
