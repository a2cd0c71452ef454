package process

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/drover/drover/internal/retry"
)

// emptyTimeout is how long a cgroup may stay busy with threads that are ending.
const emptyTimeout = 5 * time.Second

// RemoveCgroups removes what podman's cgroupfs manager leaves of a removed container that had not
// started, or whose monitor was killed. It kills any process there, as the engine has forgotten it.
func RemoveCgroups(ctx context.Context, containerID string) {
	if len(containerID) != fullID || !filepath.IsLocal(containerID) {
		return
	}
	hierarchies, _ := os.ReadDir(cgroupRoot)
	roots := []string{cgroupRoot}
	for _, entry := range hierarchies {
		if entry.IsDir() {
			roots = append(roots, filepath.Join(cgroupRoot, entry.Name()))
		}
	}
	var dirs []string
	for _, root := range roots {
		_ = filepath.WalkDir(filepath.Join(root, "libpod_parent", "libpod-"+containerID), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	if len(dirs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, emptyTimeout)
	defer cancel()
	_, _ = KillAll(ctx, containerID) // an agent that is not root can do neither
	for _, dir := range slices.Backward(dirs) {
		for errors.Is(syscall.Rmdir(dir), syscall.EBUSY) {
			if !retry.Sleep(ctx, 10*time.Millisecond) {
				return
			}
		}
	}
}
