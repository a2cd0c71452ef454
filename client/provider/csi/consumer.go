package csi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/rpc"
)

const (
	// mountTimeout bounds the wait for one volume, after which the allocation may be tried elsewhere.
	mountTimeout = 10 * time.Minute
	// maxMountFailures is how often a plugin may refuse a mount. With the backoff, that
	// gives a disk that was just attached about 20 seconds to appear.
	maxMountFailures = 9

	eventVolume = "Volume"
)

// consumer is an allocation with CSI volumes.
type consumer struct {
	manager *Manager
	alloc   provide.Alloc
	id      string
	// names are the labels of its volume blocks, in the order of mounting.
	names []string

	// The rest is under the manager's lock. plugins holds the IDs of those that
	// it has used, and mountedBy the run of a plugin that last mounted each volume.
	plugins   map[string]bool
	mountedBy map[string]*endpoint
}

func (m *Manager) provideVolumes(alloc provide.Alloc) *provide.Provision {
	view := alloc.Look()
	volumes := view.Alloc.TaskGroup().Volumes
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(volumes)), func(name string) bool { return volumes[name].Type != "csi" })
	if len(names) == 0 {
		return nil
	}
	c := &consumer{manager: m, alloc: alloc, id: view.Alloc.ID, names: names, plugins: map[string]bool{}, mountedBy: map[string]*endpoint{}}
	m.change(func() {
		for _, name := range names {
			if record, found := m.mounts[c.key(name)]; found {
				c.plugins[record.PluginID] = true
			}
		}
		// One that ends before it acquires anything gets no call to Release.
		maps.DeleteFunc(m.consumers, func(_ string, other *consumer) bool { return other.alloc.Look().Released })
		if !view.Released {
			m.consumers[c.id] = c
		}
	})
	return &provide.Provision{Acquire: c.acquire, Prepare: c.prepare, Release: c.release}
}

func (c *consumer) key(name string) mountKey { return mountKey{c.id, name} }

func (c *consumer) waiter(task string) *waiter {
	return &waiter{show: func(reason string) { c.alloc.WaitFor(task, reason) }}
}

func (c *consumer) mayRun() bool {
	for _, task := range c.alloc.Look().Tasks {
		if task.Phase != lifecycle.Dead {
			return true
		}
	}
	return false
}

func (c *consumer) acquire(ctx context.Context) error {
	for _, name := range c.names {
		if err := c.mount(ctx, c.waiter(""), name); err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) mount(ctx context.Context, w *waiter, name string) error {
	ctx, cancel := context.WithTimeout(ctx, mountTimeout)
	defer cancel()
	m := c.manager
	var mount *rpc.CSIMount
	err := askLeader(ctx, w, fmt.Sprintf("grant volume %q", name), func(ctx context.Context, shown rpc.CSIWait) (rpc.CSIWait, error) {
		answer, err := rpc.ClaimVolume.Call(ctx, m.node.Servers, &rpc.CSIClaimRequest{AllocID: c.id, Name: name, CSIWait: shown})
		if err != nil {
			return rpc.CSIWait{}, err
		}
		mount = answer.Mount
		return answer.CSIWait, nil
	})
	if err != nil {
		return fmt.Errorf("claiming CSI volume %q: %w", name, err)
	}
	refusals := 0
	err = m.retryWithPlugin(ctx, w, pluginQuery{pluginID: mount.PluginID, notStopping: true}, fmt.Sprintf("mount volume %q", mount.ID), func(at *endpoint) (bool, error) {
		m.clearLeftoversOf(ctx, at, volumeKey{pluginID: mount.PluginID, externalID: mount.ExternalID})
		err := m.mount(ctx, at, c.key(name), mount)
		if err == nil {
			m.change(func() { c.mountedBy[name] = at })
		} else if !isTransient(err) {
			refusals++
		}
		return refusals < maxMountFailures, err
	})
	if err != nil {
		return fmt.Errorf("mounting CSI volume %q: %w", mount.ID, err)
	}
	return nil
}

// retryWithPlugin repeats an attempt until it succeeds, fails permanently or ctx ends. It
// waits for a missing plugin, and tries a newly started one at once.
func (m *Manager) retryWithPlugin(ctx context.Context, w *waiter, n pluginQuery, subject string, attempt func(*endpoint) (again bool, err error)) error {
	var failed *endpoint
	var failures int
	var retryAt time.Time
	for ctx.Err() == nil {
		at, changed := m.find(n)
		switch {
		case at == nil:
			w.waitFor("a healthy CSI plugin %q on this node, to %s", n.pluginID, subject)
			retry.SleepOr(ctx, time.Hour, changed)
			continue
		case failed == nil || failed.conn != at.conn:
			failures = 0
			w.waitFor("CSI plugin %q to %s", n.pluginID, subject)
		case time.Now().Before(retryAt):
			retry.SleepOr(ctx, time.Until(retryAt), changed)
			continue
		}
		again, err := attempt(at)
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			break
		} else if !again || isPermanent(err) {
			return err
		}
		failed, retryAt = at, time.Now().Add(backoff.Delay(failures))
		failures++
		w.waitFor("CSI plugin %q to %s: %v", n.pluginID, subject, err)
	}
	return w.timedOut()
}

// prepare gives a task its mounts. It first mounts again what has gone with a
// reboot or a plugin, or the task would write to the node's own disk.
func (c *consumer) prepare(ctx context.Context, task string) error {
	view := c.alloc.Look()
	var grant provide.Grant
	for _, wanted := range view.Task(task).VolumeMounts {
		name := *wanted.Volume
		if !slices.Contains(c.names, name) {
			continue
		}
		if w := c.waiter(task); !c.stillMounted(ctx, w, name) {
			if err := c.mount(ctx, w, name); err != nil {
				return err
			}
		}
		mount, err := c.taskMount(task, view.Alloc.TaskGroup().Volumes[name], wanted)
		if err != nil {
			return err
		}
		grant.Mounts = append(grant.Mounts, mount)
	}
	c.alloc.Grant(VolumesID, task, grant)
	return nil
}

func (c *consumer) taskMount(task string, volume *api.VolumeRequest, wanted *api.VolumeMount) (driver.Mount, error) {
	env, err := c.alloc.Env(task)
	if err != nil {
		return driver.Mount{}, err
	}
	destination, err := env.Expand(*wanted.Destination)
	record, _ := c.manager.record(c.key(*wanted.Volume))
	return driver.Mount{
		HostPath: record.hostPath(), TaskPath: destination, ReadOnly: volume.ReadOnly || *wanted.ReadOnly,
		Propagation: driver.Propagation(*wanted.PropagationMode), SELinuxLabel: *wanted.SELinuxLabel,
	}, err
}

// stillMounted reports whether the plugin that mounted a volume is still running, or else the mount responds.
func (c *consumer) stillMounted(ctx context.Context, w *waiter, name string) bool {
	m := c.manager
	record, found := m.record(c.key(name))
	if !found {
		return false
	}
	m.mu.Lock()
	by := c.mountedBy[name]
	m.mu.Unlock()
	if at, _ := m.find(pluginQuery{pluginID: record.PluginID}); at != nil && by != nil && at.conn == by.conn {
		return true
	}
	// A file system whose server is away may never answer.
	w.waitFor("volume %q to answer", record.VolumeID)
	answer := make(chan bool, 1)
	go func() { answer <- mountResponds(record.hostPath()) }()
	select {
	case ok := <-answer:
		return ok
	case <-time.After(probeTimeout):
	case <-ctx.Done():
	}
	return false
}
