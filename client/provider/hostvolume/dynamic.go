package hostvolume

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/model"
)

// table holds the dynamic volumes, by name.
const table store.Table = "host_volumes"

// record is a dynamic volume as it is stored.
type record struct {
	model.HostVolume
	// Owned says that the volume's parameters have named its owner.
	Owned bool `json:",omitzero"`
}

// registry holds the static and dynamic volumes of one node.
type registry struct {
	Config
	node *provide.Node

	mu      sync.Mutex
	dynamic map[string]model.HostVolume
	// owned holds record.Owned by name.
	owned map[string]bool
	// users are the allocations that have host volumes, by ID, until they are seen released.
	users map[string]provide.Alloc
}

func (s *registry) restore() error {
	records, err := s.node.Store.Read(table)
	for volumeName, encoded := range records {
		var volume record
		err = errors.Join(err, json.Unmarshal(encoded, &volume))
		if _, taken := s.Static[volumeName]; taken {
			err = errors.Join(err, fmt.Errorf("host_volume %q has the name of the dynamic volume %s", volumeName, volume.ID))
		}
		s.dynamic[volumeName], s.owned[volumeName] = volume.HostVolume, volume.Owned
	}
	s.publish()
	return err
}

// publish needs the lock.
func (s *registry) publish() {
	offered := maps.Clone(s.dynamic)
	maps.Copy(offered, s.Static)
	s.node.SetFacts(ID, func(facts *model.NodeFacts) {
		facts.HostVolumes, facts.Attributes["plugins.host_volume.mkdir.version"] = offered, "0.0.1"
	})
}

func (s *registry) trackUser(alloc provide.Alloc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.users, func(_ string, user provide.Alloc) bool { return user.Look().Released })
	s.users[alloc.Look().Alloc.ID] = alloc
}

func (s *registry) offer(ctx context.Context, spec *model.DynamicVolume) (*model.HostVolume, error) {
	// Every allocation with a host volume needs the lock, so a mount that hangs must show before.
	if spec.PluginID != model.MkdirPlugin {
		err := checkPath(ctx, spec.HostPath, func() {})
		if err == nil {
			err = s.checkNoAlias(ctx, spec)
		}
		if err != nil {
			return nil, model.Invalid.Errorf("the node cannot offer volume %q: %v", spec.Name, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.Static[spec.Name]; taken {
		return nil, model.Invalid.Errorf("the node already has a host volume named %q", spec.Name)
	}
	volume := model.HostVolume{ID: spec.ID, Namespace: spec.Namespace, Path: spec.HostPath}
	for _, capability := range spec.RequestedCapabilities {
		volume.Capabilities = append(volume.Capabilities, *capability)
	}
	if spec.PluginID == model.MkdirPlugin {
		volume.Path = filepath.Join(s.Dir, filepath.Base(spec.ID))
		if known := s.dynamic[spec.Name]; known.ID == spec.ID {
			volume.Path = known.Path
		}
		if err := makeDir(volume.Path, spec.Parameters); err != nil {
			return nil, model.Invalid.Errorf("the node cannot offer volume %q: %v", spec.Name, err)
		}
	}
	owned := spec.Parameters["uid"] != "" || s.dynamic[spec.Name].ID == spec.ID && s.owned[spec.Name]
	if err := s.save(spec.Name, record{volume, owned}); err != nil {
		return nil, err
	}
	return &volume, nil
}

// save needs the lock.
func (s *registry) save(name string, volume record) error {
	encoded, err := json.Marshal(volume)
	if err == nil {
		err = s.node.Store.Write(store.Change{Table: table, Key: name, Value: encoded})
	}
	if err == nil {
		s.dynamic[name], s.owned[name] = volume.HostVolume, volume.Owned
		s.publish()
	}
	return err
}

// makeDir takes parameters that the servers have checked. What they leave out stays
// as it is in a directory that exists, since its tasks may have set it.
func makeDir(path string, parameters map[string]string) error {
	usual := "0700"
	var there syscall.Stat_t
	exists := syscall.Stat(path, &there) == nil
	if exists {
		usual = fmt.Sprintf("%o", there.Mode&^syscall.S_IFMT)
	}
	mode, modeErr := strconv.ParseUint(cmp.Or(parameters["mode"], usual), 8, 12)
	uid, uidErr := strconv.Atoi(cmp.Or(parameters["uid"], "-1"))
	gid, gidErr := strconv.Atoi(cmp.Or(parameters["gid"], "-1"))
	if err := errors.Join(modeErr, uidErr, gidErr, allocdir.MakeParent(filepath.Dir(path)), os.MkdirAll(path, 0o700)); err != nil {
		return err
	}
	err := errors.Join(os.Chown(path, uid, gid), syscall.Chmod(path, uint32(mode)))
	if err != nil && !exists {
		_ = os.Remove(path) // it is empty, and the error is returned
	}
	return err
}

// isUnowned reports whether the mkdir plugin has made a volume, and was told no owner for it.
func (s *registry) isUnowned(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	volume, found := s.dynamic[name]
	return found && !s.owned[name] && volume.Path == filepath.Join(s.Dir, volume.ID)
}

// remove checks the node's own allocations too, since one may have arrived after the servers checked.
func (s *registry) remove(_ context.Context, spec *model.DynamicVolume) (*struct{}, error) {
	path, err := s.withdraw(spec)
	if err == nil && spec.PluginID == model.MkdirPlugin {
		// Like an allocation's directory, it is never deleted through a mount.
		err = allocdir.Dir(cmp.Or(path, spec.HostPath, filepath.Join(s.Dir, filepath.Base(spec.ID)))).Remove()
	}
	return &struct{}{}, err
}

func (s *registry) withdraw(spec *model.DynamicVolume) (path string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	volume := s.dynamic[spec.Name]
	if volume.ID != spec.ID {
		return "", nil
	}
	for id, user := range s.users {
		if view := user.Look(); !view.Released && view.Alloc.HostVolumeRequest(spec.Name) != nil {
			return "", model.Conflict.Errorf("volume %s is in use by allocation %s", spec.ID, model.ShortID(id))
		}
	}
	if err := s.node.Store.Write(store.Change{Table: table, Key: spec.Name}); err != nil {
		return "", err
	}
	delete(s.dynamic, spec.Name)
	delete(s.owned, spec.Name)
	s.publish()
	return volume.Path, nil
}
