package csi

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// markLeftover records that an allocation has given up on an unmount, so that the node retries it. The
// leader asks for the unmount only while it keeps the claim, which ends when the node is down or the
// volume is deregistered by force. The volume would then stay staged for ever.
func (m *Manager) markLeftover(key mountKey) error {
	record, found := m.record(key)
	if !found {
		return nil
	}
	record.LeftOver = true
	return m.saveRecord(record)
}

// clearLeftovers unmounts each as soon as its plugin lets it.
func (m *Manager) clearLeftovers(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for begun := map[mountKey]bool{}; ctx.Err() == nil; {
		m.mu.Lock()
		current, changed := map[mountKey]bool{}, m.changed.Changed()
		for key, record := range m.mounts {
			if current[key] = record.LeftOver; record.LeftOver && !begun[key] {
				workers.Go(func() { m.clearLeftover(ctx, record) })
			}
		}
		m.mu.Unlock()
		begun = current
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

func (m *Manager) clearLeftover(ctx context.Context, record mountRecord) {
	err := panics.Catch(m.node.Logger, "CSI volumes", func() error {
		return m.retryWithPlugin(ctx, new(waiter), pluginQuery{pluginID: record.PluginID}, "unmount", func(at *endpoint) (bool, error) {
			return true, m.unmountRecorded(ctx, at, record)
		})
	})
	if err != nil && ctx.Err() == nil {
		m.node.Logger.Warn("a CSI volume of an ended allocation stays mounted", "volume", record.VolumeID, "alloc_id", record.AllocID, "error", err)
	}
}

// clearLeftoversOf runs before a mount, which a leftover of the same volume may block.
func (m *Manager) clearLeftoversOf(ctx context.Context, at *endpoint, volume volumeKey) {
	for _, record := range m.recordsOf(volume) {
		if record.LeftOver {
			_ = m.unmountRecorded(ctx, at, record) // checkNoStaleMount reports a failure that matters
		}
	}
}

// checkNoStaleMount refuses a new mount while the volume is still mounted from before a detach.
// All mounts share one staging path, which then no longer reaches the data.
func (m *Manager) checkNoStaleMount(key mountKey, mount *rpc.CSIMount) error {
	if _, begun := m.record(key); begun {
		return nil
	}
	for _, old := range m.recordsOf(volumeKey{pluginID: mount.PluginID, externalID: mount.ExternalID}) {
		sameVolume := old.Namespace == mount.Namespace && old.VolumeID == mount.ID
		if old.Attachment != 0 && (sameVolume && old.Attachment != mount.Attachment || old.Attachment < mount.OldestAttachment) {
			return &callError{"NodeStageVolume", codes.Aborted, fmt.Sprintf("allocation %s still has it mounted from before it was detached", model.ShortID(old.AllocID))}
		}
	}
	return nil
}
