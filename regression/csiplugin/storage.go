package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover/drover/regression/csiplugin/shared"
)

// storage is the system behind all copies of the plugin.
type storage struct {
	dir       string
	Nodes     map[string]bool
	Volumes   map[string]*volume
	Snapshots map[string]*snapshot
}

type volume struct {
	Bytes      int64
	Zone       string
	Parameters map[string]string
	// Uses is by node. One exists from the first attach or stage there.
	Uses map[string]*use
}

type use struct {
	ReadOnly bool
	Mode     csi.VolumeCapability_AccessMode_Mode
	// Targets holds, for each published path, its staging path.
	Targets map[string]string
}

type snapshot struct {
	Source  string
	Bytes   int64
	Created time.Time
}

// transact runs edit alone among all plugins, and keeps its changes if it succeeds.
func transact[Response any](p *plugin, edit func(*storage) (*Response, error)) (*Response, error) {
	lock, err := os.Open(p.Storage)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	s := &storage{p.Storage, map[string]bool{}, map[string]*volume{}, map[string]*snapshot{}}
	file := filepath.Join(p.Storage, "state.json")
	if text, err := os.ReadFile(file); err == nil {
		if err := json.Unmarshal(text, s); err != nil {
			return nil, err
		}
	}
	response, err := edit(s)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(file+".new", text, 0o644); err != nil {
		return nil, err
	}
	return response, os.Rename(file+".new", file)
}

// onVolume is transact on a volume that must exist.
func onVolume[Response any](p *plugin, id string, edit func(*storage, *volume) (*Response, error)) (*Response, error) {
	return transact(p, func(s *storage) (*Response, error) {
		v := s.volume(id)
		if v == nil {
			return nil, status.Errorf(codes.NotFound, "no volume %q", id)
		}
		return edit(s, v)
	})
}

// volume also finds one whose directory a test has made.
func (s *storage) volume(id string) *volume {
	if _, err := os.Stat(shared.VolumePath(s.dir, id)); err == nil && s.Volumes[id] == nil {
		s.Volumes[id] = &volume{Bytes: defaultBytes, Uses: map[string]*use{}}
	}
	return s.Volumes[id]
}

func (s *storage) snapshotPath(id string) string { return filepath.Join(s.dir, "snapshots", id) }

// require fails unless every condition holds.
func require(present ...bool) error {
	for i, ok := range present {
		if !ok {
			return status.Errorf(codes.InvalidArgument, "required field %d is missing", i+1)
		}
	}
	return nil
}
