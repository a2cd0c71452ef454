package csi

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"
	"google.golang.org/grpc"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// plugin is one task with a csi_plugin block. A change to that block replaces the allocation.
type plugin struct {
	manager        *Manager
	alloc          provide.Alloc
	allocID, task  string
	config         api.TaskCSIPluginConfig
	dir, socketDir string
	onHost         bool
	// holding has room for the one task that waits for the consumers, on behalf of all that stop.
	holding chan struct{}

	// The rest is under the manager's lock. conn is nil unless the task runs.
	conn  *grpc.ClientConn
	facts model.CSIPluginTask
	// These are the latest attempts of the task that have answered a probe, begun
	// to stop, and finished waiting for their consumers.
	answered, stopping, withdrawn int
	attempt                       int
}

// endpoint is a healthy plugin at one moment.
type endpoint struct {
	conn  *grpc.ClientConn
	facts model.CSIPluginTask
	// dir is on the host, and base is the plugin's name for it.
	dir, base string
}

func (e *endpoint) path(below string) string {
	if below == "" {
		return ""
	}
	return path.Join(e.base, below)
}

func (m *Manager) providePlugins(alloc provide.Alloc) *provide.Provision {
	view := alloc.Look()
	var plugins map[string]*plugin
	for _, task := range view.Alloc.TaskGroup().Tasks {
		if task.CSIPluginConfig == nil {
			continue
		}
		if plugins == nil {
			plugins = map[string]*plugin{}
		}
		plugins[task.Name] = m.newPlugin(alloc, view.Alloc.ID, task, len(plugins))
	}
	if plugins == nil {
		return nil
	}
	return &provide.Provision{
		Prepare: func(_ context.Context, task string) error {
			if p := plugins[task]; p != nil {
				return p.prepare()
			}
			return nil
		},
		Run: func(ctx context.Context) {
			var watches sync.WaitGroup
			for _, p := range plugins {
				watches.Go(p.guard(func() { p.follow(ctx) }))
			}
			watches.Wait()
		},
		Withdraw: func(ctx context.Context, task string) {
			// A plugin may need the group's other tasks, such as a daemon that serves its mounts, so they stay as long.
			var holds sync.WaitGroup
			view := alloc.Look()
			for _, p := range plugins {
				if p.task == task || view.Ending && view.Tasks[p.task].Phase == lifecycle.Running {
					holds.Go(p.guard(func() { p.withdrawOnce(ctx) }))
				}
			}
			holds.Wait()
		},
		Release: func(context.Context) error {
			for _, p := range plugins {
				// Whatever else the plugin has put there stays, and holds nothing up.
				_ = os.Remove(p.socket())
				_ = os.Remove(p.socketDir)
			}
			return nil
		},
	}
}

func (m *Manager) newPlugin(alloc provide.Alloc, allocID string, task *api.Task, nth int) *plugin {
	p := &plugin{
		holding: make(chan struct{}, 1), manager: m, alloc: alloc, allocID: allocID, task: task.Name, config: *task.CSIPluginConfig,
		socketDir: m.dir.socketDir(allocID, nth), onHost: driver.IsolationOf(m.node.Drivers[task.Driver]) == driver.OnHost,
	}
	p.config.Canonicalize()
	p.dir = m.dir.pluginDir(p.config.Type, p.config.ID)
	if _, err := alloc.Load(answeredKey(p.task), &p.answered); err != nil {
		m.node.Logger.Warn("cannot tell whether a CSI plugin has answered before", "alloc_id", allocID, "error", err)
	}
	alloc.Grant(PluginsID, task.Name, p.grant())
	return p
}

// guard fails the plugin's task if a goroutine that watches it panics.
func (p *plugin) guard(work func()) func() {
	return p.manager.node.GuardTask(p.alloc, p.task, "CSI plugins", work)
}

func (p *plugin) socket() string { return filepath.Join(p.socketDir, socketName) }

func answeredKey(task string) string { return "csi/answered/" + task }

// withdrawOnce returns when this attempt of the plugin has been withdrawn, by this call or another.
func (p *plugin) withdrawOnce(ctx context.Context) {
	select {
	case p.holding <- struct{}{}:
		defer func() { <-p.holding }()
	case <-ctx.Done():
		return
	}
	p.manager.mu.Lock()
	withdrawn := p.withdrawn
	p.manager.mu.Unlock()
	if withdrawn != p.alloc.Look().Tasks[p.task].Attempt {
		p.withdraw(ctx)
	}
}

func (p *plugin) grant() provide.Grant {
	if p.onHost {
		return provide.Grant{Env: map[string]string{"CSI_ENDPOINT": "unix://" + p.socket()}}
	}
	grant := provide.Grant{Env: map[string]string{"CSI_ENDPOINT": "unix://" + path.Join("/", p.config.MountDir, socketName)}}
	grant.Mounts = []driver.Mount{{HostPath: p.socketDir, TaskPath: p.config.MountDir}}
	if p.config.Type != api.CSIPluginTypeController {
		grant.Mounts = append(grant.Mounts,
			driver.Mount{HostPath: p.dir, TaskPath: p.config.StagePublishBaseDir, Propagation: driver.Bidirectional},
			// Disks appear there as they are attached.
			driver.Mount{HostPath: "/dev", TaskPath: "/dev"})
	}
	return grant
}

func (p *plugin) prepare() error {
	if p.onHost && len(p.socket()) > maxSocketPath {
		return &lifecycle.Failure{Event: api.TaskSetupFailure, Fatal: true, Message: fmt.Sprintf(
			"the CSI plugin's socket, %s, would be longer than %d bytes: shorten the client's state_dir, or use a driver with mounts", p.socket(), maxSocketPath)}
	}
	for _, dir := range []string{p.dir, p.socketDir} {
		if err := p.manager.dir.make(dir); err != nil {
			return fmt.Errorf("making the CSI plugin's directory: %w", err)
		}
	}
	// Many plugins refuse to start if the last attempt has left its socket.
	if err := os.Remove(p.socket()); err != nil && !os.IsNotExist(err) {
		return err
	}
	return nil
}

// A pluginQuery says which plugins can serve a call.
type pluginQuery struct {
	pluginID   string
	controller bool
	// notStopping rules out a plugin that is about to stop, since its mounts may die with it.
	notStopping bool
}

// find returns the best plugin for a query, or nil, and a channel that is closed when that may have
// changed. It prefers one that is not stopping, and then the latest to start.
func (m *Manager) find(n pluginQuery) (found *endpoint, changed <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range slices.Backward(m.plugins) {
		facts := p.public()
		if !facts.Healthy || facts.PluginID != n.pluginID || n.controller && !facts.IsController() || !n.controller && !facts.IsNode() {
			continue
		}
		candidate := &endpoint{p.conn, facts, p.dir, p.config.StagePublishBaseDir}
		if p.stopping != p.attempt {
			return candidate, m.changed.Changed()
		} else if !n.notStopping {
			found = cmp.Or(found, candidate)
		}
	}
	return found, m.changed.Changed()
}

// findForLeader does not wait, since the leader may know another node.
func (m *Manager) findForLeader(n pluginQuery) (*endpoint, error) {
	if found, _ := m.find(n); found != nil {
		return found, nil
	}
	return nil, model.Unavailable.Errorf("CSI plugin %q is not healthy on node %s", n.pluginID, model.ShortID(m.node.ID))
}

// public needs the manager's lock.
func (p *plugin) public() model.CSIPluginTask {
	facts := p.facts
	if p.withdrawn == p.attempt {
		facts.Healthy, facts.HealthDescription = false, "the plugin is stopping"
	}
	return facts
}

// changePlugins is like change, and also tells the servers the new list of plugins.
func (m *Manager) changePlugins(edit func()) {
	m.publishMu.Lock()
	defer m.publishMu.Unlock()
	var list []model.CSIPluginTask
	m.change(func() {
		edit()
		list = mapSlice(m.plugins, (*plugin).public)
	})
	slices.SortFunc(list, func(a, b model.CSIPluginTask) int {
		return cmp.Or(cmp.Compare(a.PluginID, b.PluginID), cmp.Compare(a.AllocID, b.AllocID), cmp.Compare(a.Task, b.Task))
	})
	m.node.SetFacts(PluginsID, func(facts *model.NodeFacts) { facts.CSI.Plugins = list })
}
