package csi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// dialSocket goes through a descriptor, so the path may have any length, and a
// link that the task has put there is not followed.
func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Mode().Type() != os.ModeSocket {
		return nil, fmt.Errorf("%s is not a socket", path)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", fmt.Sprint("/proc/self/fd/", file.Fd()))
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, failed.Err)
	}
	return conn, err
}

// isMountRoot also finds a bind mount from the same file system, since Linux 5.8.
func isMountRoot(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// AbandonMounts takes every volume out of a state directory that is about to be
// removed, so that the volumes' files are not removed with it.
func (m *Manager) AbandonMounts() error {
	dir, err := filepath.EvalSymlinks(string(m.dir))
	if err != nil {
		return nil // no plugin has run
	}
	mounts, err := proc.Mounts()
	for _, mount := range slices.Backward(mounts) {
		point := mount.Point
		if !strings.HasPrefix(point, dir+"/") {
			continue
		}
		if failure := unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); failure != nil && !errors.Is(failure, unix.EINVAL) {
			err = errors.Join(err, fmt.Errorf("unmounting %s: %w", point, failure))
		}
	}
	return err
}
