package container

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/jobspec/driverconfig"
)

// coreRecord says on which cores a container runs. Lists are written as for a cpuset.
type coreRecord struct {
	// Fixed is set for a container that stays where it is, such as one on reserved cores.
	Fixed bool `json:",omitempty"`
	// Wanted is the task's cpuset_cpus, and Given what the engine was told last. Empty means all.
	Wanted, Given string `json:",omitempty"`
}

// CorePool implements driver.CoreSharer.
func (d *Driver) CorePool() driver.CorePool { return corePool{d} }

type corePool struct{ *Driver }

func (p corePool) Set(shared driver.SharedCores) { p.shared.Store(&shared) }

func (p corePool) Move(ctx context.Context) (err error) {
	var tasks []*task
	p.tasks.mu.Lock()
	for _, t := range p.tasks.byKey {
		tasks = append(tasks, t)
	}
	p.tasks.mu.Unlock()
	for _, t := range tasks {
		// One that is not launched is moved by its start.
		if rec := t.record(); rec.Task == "" || !rec.Launched || rec.Final != nil || p.isPlaced(rec) {
			continue
		}
		if lockErr := t.changing.lock(ctx); lockErr != nil {
			return lockErr
		}
		err = errors.Join(err, p.move(ctx, t))
		t.changing.unlock()
	}
	return err
}

// cpuset returns the list that a container should have.
func (p corePool) cpuset(cores coreRecord) string {
	shared := p.shared.Load()
	switch {
	case shared == nil || cores.Fixed:
		return cores.Given
	case !shared.Limited && (cores.Wanted != "" || cores.Given == ""):
		return cores.Wanted
	}
	// An update cannot take a list away, so all cores are named too.
	var all, wanted []string
	for _, core := range shared.Cores {
		if all = append(all, strconv.Itoa(int(core))); listsCore(cores.Wanted, int(core)) {
			wanted = append(wanted, strconv.Itoa(int(core)))
		}
	}
	if len(wanted) == 0 {
		wanted = all
	}
	return strings.Join(wanted, ",")
}

func listsCore(list string, core int) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(span string) bool {
		from, to, isRange := strings.Cut(strings.TrimSpace(span), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		return firstErr == nil && lastErr == nil && first <= core && core <= last
	})
}

func (p corePool) isPlaced(rec record) bool {
	var cores coreRecord
	if rec.Cores != nil {
		cores = *rec.Cores
	}
	return p.cpuset(cores) == cores.Given
}

// place puts a container that is about to be made on the shared cores.
func (p corePool) place(ctx context.Context, s *spec) *coreRecord {
	cores := coreRecord{Fixed: len(s.task.Cores) > 0, Wanted: s.host.CpusetCpus, Given: s.host.CpusetCpus}
	// A rootless engine seldom has the cpuset controller, and would fail the start. It gets an update instead.
	if list := p.cpuset(cores); list != cores.Given && !isRootless(ctx, s.engine) {
		cores.Given, s.host.CpusetCpus = list, list
	}
	return &cores
}

func isRootless(ctx context.Context, e *engine.Engine) bool {
	found, err := e.Info(ctx, client.InfoOptions{})
	return err == nil && slices.Contains(found.Info.SecurityOptions, "name=rootless")
}

// catchUp follows a start, for the cores may have changed since the container was made.
func (p corePool) catchUp(ctx context.Context, t *task) {
	if t.record().Task == "" || p.isPlaced(t.record()) {
		return
	}
	if err := p.move(ctx, t); err != nil {
		p.config.Logger.Warn("a container may run on cores that another task reserves", "error", err)
	}
}

// move needs the task's changing mutex.
func (p corePool) move(ctx context.Context, t *task) error {
	rec := t.record()
	e, err := p.engineAt(rec.Socket)
	if err != nil {
		return err
	}
	found, err := e.Inspect(ctx, rec.Container)
	if errdefs.IsNotFound(err) || err == nil && !found.State.Running {
		return nil
	} else if err != nil {
		return e.Simplify(err)
	}
	// The record of an earlier release does not say whether a list is of reserved cores.
	cores := coreRecord{Fixed: found.HostConfig != nil && found.HostConfig.CpusetCpus != ""}
	if rec.Cores != nil {
		cores = *rec.Cores
	}
	list := p.cpuset(cores)
	if list != cores.Given {
		// Saved first, so that the next agent repeats an update whose outcome is not known.
		t.note(func(r *record) { r.Cores = &coreRecord{Wanted: cores.Wanted, Given: unknownCores} })
		if err := p.update(ctx, e, rec.Container, list); err != nil {
			return fmt.Errorf("moving container %s to cores %s: %w", rec.Name, list, e.Simplify(err))
		}
	}
	cores.Given = list
	t.note(func(r *record) { r.Cores = &cores })
	return nil
}

const unknownCores = "?"

func (p corePool) update(ctx context.Context, e *engine.Engine, id, list string) error {
	if p.Name() == driverconfig.DockerName {
		_, err := e.ContainerUpdate(ctx, id, client.ContainerUpdateOptions{Resources: &container.Resources{CpusetCpus: list}})
		return err
	}
	// podman has had this since 4.3, and Docker's route only since 5.1.
	body, err := e.Send(ctx, engine.Request{
		Method: http.MethodPost, Path: libpod + "/containers/" + id + "/update", Body: map[string]map[string]string{"cpu": {"cpus": list}},
	})
	if err != nil {
		return err
	}
	return body.Close()
}

// Usage implements driver.Meter.
func (d *Driver) Usage(ctx context.Context, id driver.TaskID) (driver.Usage, error) {
	e, containerID, err := d.running(id)
	if err != nil {
		return driver.Usage{}, err
	}
	answer, err := e.ContainerStats(ctx, containerID, client.ContainerStatsOptions{})
	if err != nil {
		return driver.Usage{}, e.Simplify(err)
	}
	defer answer.Body.Close()
	var stats container.StatsResponse
	if err := json.NewDecoder(answer.Body).Decode(&stats); err != nil {
		return driver.Usage{}, e.Simplify(err)
	}
	cpu, memory := stats.CPUStats, stats.MemoryStats
	// podman gives only the total on some hosts.
	system := min(cpu.CPUUsage.UsageInKernelmode, cpu.CPUUsage.TotalUsage)
	return driver.Usage{
		UserTime: time.Duration(cpu.CPUUsage.TotalUsage - system), SystemTime: time.Duration(system),
		ThrottledPeriods: cpu.ThrottlingData.ThrottledPeriods, ThrottledTime: time.Duration(cpu.ThrottlingData.ThrottledTime),
		Memory: memory.Usage, PeakMemory: memory.MaxUsage, Swap: memory.Stats["swap"],
		RSS: cmp.Or(memory.Stats["rss"], memory.Stats["anon"]), Cache: cmp.Or(memory.Stats["cache"], memory.Stats["file"]),
	}, nil
}
