package csi

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	socketName = "csi.sock"
	// maxSocketPath is what fits in a sockaddr_un.
	maxSocketPath = 107
)

// layout is the directory STATE/csi. It is separate from the allocations'
// directories, so that removing one of those never reaches into a volume.
//
//	plugins/ALLOC/csi.sock
//	TYPE/PLUGIN/staging/NAMESPACE/VOLUME/USAGE
//	TYPE/PLUGIN/per-alloc/ALLOC/VOLUME/USAGE
type layout string

// socketDir is for an allocation's nth plugin task, from 0. It has the short ID
// where the whole one would make the socket's path too long.
func (l layout) socketDir(allocID string, nth int) string {
	suffix := ""
	if nth > 0 {
		suffix = fmt.Sprint("-", nth)
	}
	if dir := filepath.Join(string(l), "plugins", allocID+suffix); len(filepath.Join(dir, socketName)) <= maxSocketPath {
		return dir
	}
	return filepath.Join(string(l), "plugins", model.ShortID(allocID)+suffix)
}

// pluginDir is what a plugin's stage_publish_base_dir stands for.
func (l layout) pluginDir(kind api.CSIPluginType, pluginID string) string {
	return filepath.Join(string(l), string(kind), fileName(pluginID))
}

// fileName keeps a name to one element of a path.
func fileName(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return strings.ReplaceAll(strings.ReplaceAll(name, "%", "%25"), "/", "%2F")
}

func usage(capability model.CSICapability, readOnly bool) string {
	access := "rw"
	if readOnly {
		access = "ro"
	}
	return fileName(access + "-" + string(capability.AttachmentMode) + "-" + string(capability.AccessMode))
}

// make creates a directory that a plugin of any user can write to. Other users
// of the machine do not get past the top one.
func (l layout) make(dir string) error {
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o777)
}

// makeBelow creates a directory in a plugin's. It does not look into one that
// exists, which may be a mount that has died.
func makeBelow(pluginDir, path string) error {
	root, err := os.OpenRoot(pluginDir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := root.Mkdir(path, 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

var errStillMounted = errors.New("it is still mounted, although the plugin says otherwise")

// removeBelow removes a mount point and its empty parents, and never anything
// within it. That it can be removed is the proof that it is unmounted.
func removeBelow(pluginDir, path string, parents int) error {
	root, err := os.OpenRoot(pluginDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Remove(path); errors.Is(err, syscall.EBUSY) {
		return errStillMounted
	}
	for range parents {
		path = filepath.Dir(path)
		_ = root.Remove(path) // another volume may be using it
	}
	return nil
}

// listed looks for a path in its directory, since looking at a mount may block.
func listed(path string) bool {
	entries, _ := os.ReadDir(filepath.Dir(path))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == filepath.Base(path) })
}

// mountResponds reports whether something is mounted at the path, and answers a statfs.
func mountResponds(path string) bool {
	var here, above syscall.Stat_t
	return syscall.Statfs(path, new(syscall.Statfs_t)) == nil &&
		syscall.Stat(path, &here) == nil && syscall.Stat(filepath.Dir(path), &above) == nil &&
		(here.Dev != above.Dev || isMountRoot(path))
}
