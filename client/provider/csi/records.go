package csi

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"

	"github.com/drover/drover/client/store"
	"github.com/drover/drover/rpc"
)

const mountsTable store.Table = "csi-mounts"

// mountKey names one volume block of one allocation.
type mountKey struct{ AllocID, Name string }

func (k mountKey) String() string { return k.AllocID + "/" + k.Name }

// mountRecord says that a volume may be mounted. It is on disk from before the
// first call to the plugin until after the last, also if that outlasts the
// allocation. It holds no secrets, since unmounting takes none.
type mountRecord struct {
	mountKey
	VolumeID, PluginID, ExternalID string
	// Attachment numbers the attachment that it was mounted from. Each
	// volume, by Namespace and VolumeID, has its own, even where the storage is the same.
	Namespace  string `json:",omitempty"`
	Attachment uint64 `json:",omitempty"`
	// Target and Staging are below Dir, the plugin's directory on the host.
	// Staging is empty if the plugin does not stage.
	Dir, Target, Staging string
	// LeftOver is set once the allocation has given up on the unmount.
	LeftOver bool `json:",omitempty"`
	// Inherited says that upstream mounted it.
	Inherited bool `json:",omitempty"`
}

func (r mountRecord) hostPath() string { return filepath.Join(r.Dir, r.Target) }

func (r mountRecord) volume() volumeKey {
	return volumeKey{pluginID: r.PluginID, externalID: r.ExternalID}
}

func (m *Manager) loadMounts() error {
	saved, err := m.node.Store.Read(mountsTable)
	m.mounts = make(map[mountKey]mountRecord, len(saved))
	for key, encoded := range saved {
		var record mountRecord
		if err := json.Unmarshal(encoded, &record); err != nil {
			return fmt.Errorf("the record of CSI volume %s is damaged: %w", key, err)
		}
		m.mounts[record.mountKey] = record
	}
	return err
}

func (m *Manager) record(key mountKey) (mountRecord, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	record, found := m.mounts[key]
	return record, found
}

// recordsOf lists this node's mounts of a volume. They change only under the volume's lock.
func (m *Manager) recordsOf(volume volumeKey) (list []mountRecord) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range m.mounts {
		if record.volume() == volume {
			list = append(list, record)
		}
	}
	return list
}

// planMount returns the existing record, or else a new one. All mounts of a volume share one
// staging path, as the specification asks. The caller holds the volume's lock.
func (m *Manager) planMount(at *endpoint, key mountKey, mount *rpc.CSIMount) mountRecord {
	if record, found := m.record(key); found {
		return record
	}
	below := path.Join(fileName(mount.ID), usage(mount.Capability, mount.ReadOnly))
	record := mountRecord{
		mountKey: key, VolumeID: mount.ID, PluginID: mount.PluginID, ExternalID: mount.ExternalID,
		Namespace: mount.Namespace, Attachment: mount.Attachment,
		Dir: at.dir, Target: path.Join("per-alloc", fileName(key.AllocID), below),
	}
	if at.facts.Node.RequiresNodeStageVolume {
		record.Staging = path.Join("staging", fileName(mount.Namespace), below)
	}
	for _, other := range m.recordsOf(record.volume()) {
		if other.Staging != "" && record.Staging != "" {
			record.Staging = other.Staging
		}
	}
	return record
}

func (m *Manager) saveRecord(record mountRecord) error {
	encoded, err := json.Marshal(record)
	if err == nil {
		err = m.node.Store.Write(store.Change{Table: mountsTable, Key: record.String(), Value: encoded})
	}
	if err == nil {
		m.change(func() {
			m.mounts[record.mountKey] = record
			if c := m.consumers[record.AllocID]; c != nil {
				c.plugins[record.PluginID] = true
			}
		})
	}
	return err
}

func (m *Manager) dropRecord(key mountKey) error {
	err := m.node.Store.Write(store.Change{Table: mountsTable, Key: key.String()})
	if err == nil {
		m.change(func() { delete(m.mounts, key) })
	}
	return err
}
