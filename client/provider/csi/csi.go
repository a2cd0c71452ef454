// Package csi is a node's side of the Container Storage Interface. It watches the
// tasks that are plugins, mounts volumes through them, and makes the leader's
// calls to them. rpc/csi_messages.go states the protocol with the leader.
package csi

import (
	"context"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/rpc"
)

// The IDs of the two providers.
const (
	PluginsID = "csi-plugins"
	VolumesID = "csi-volumes"
)

// Config is what the agent's configuration says.
type Config struct {
	// UnmountGrace is how long an allocation's volumes get to be unmounted and
	// detached, once its tasks have ended.
	UnmountGrace   time.Duration
	MaxKillTimeout time.Duration
	// Dial, if set, reaches plugins in place of their sockets. It is for simulations.
	Dial func(ctx context.Context, socket string) (net.Conn, error)
}

// Manager is the state that the two providers share.
type Manager struct {
	config Config
	node   *provide.Node
	dir    layout
	locks  volumeLocks
	// publishMu keeps an older list of plugins from overwriting a newer one.
	publishMu sync.Mutex

	mu      sync.Mutex
	plugins []*plugin
	// consumers holds, by ID, the allocations with volumes that are not released.
	consumers map[string]*consumer
	mounts    map[mountKey]mountRecord
	// changed is notified when a plugin or a consumer changes.
	changed notify.Broadcast
}

// New reads what an earlier run of the agent may have left mounted.
func New(node *provide.Node, config Config) (*Manager, error) {
	if config.Dial == nil {
		config.Dial = dialSocket
	}
	m := &Manager{
		config: config, node: node, dir: layout(filepath.Join(node.StateDir, "csi")),
		consumers: map[string]*consumer{},
	}
	return m, m.loadMounts()
}

// Plugins provides for tasks with a csi_plugin block.
func (m *Manager) Plugins() *provide.Provider {
	return &provide.Provider{ID: PluginsID, Title: "its CSI plugins", For: m.providePlugins, Adopt: adoptPlugins, Methods: controllerService{m}.methods()}
}

// Volumes provides for groups with CSI volumes.
func (m *Manager) Volumes() *provide.Provider {
	return &provide.Provider{
		ID: VolumesID, Title: "its CSI volumes", For: m.provideVolumes, Run: m.clearLeftovers,
		AdoptNode: m.adoptMounts, Reinstate: m.reinstateTargets,
		Methods: map[string]rpc.Invoker{
			string(rpc.NodeExpandVolume): rpc.NodeExpandVolume.Serve(m.expandOnNode),
			string(rpc.NodeDetachVolume): rpc.NodeDetachVolume.Serve(m.detachFromNode),
		},
	}
}

// change edits under the lock, and wakes whoever waits.
func (m *Manager) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
	m.changed.Notify()
}

// emitNodeEvent logs a warning, and records it as a node event if the servers can be reached soon.
func (m *Manager) emitNodeEvent(ctx context.Context, message string) {
	m.node.Logger.Warn(message)
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	for failures := 0; ; failures++ {
		if _, err := rpc.ReportVolumeTrouble.Call(ctx, m.node.Servers, &rpc.CSITrouble{Message: message}); err == nil || !retry.Sleep(ctx, backoff.Delay(failures)) {
			return
		}
	}
}
