package network

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/blocking"
)

const threadNamespace = "/proc/thread-self/ns/net"

func canMakeNamespaces() bool { return os.Geteuid() == 0 }

// pathOf is where "ip netns" finds the namespace too.
func pathOf(allocID string) string { return filepath.Join("/var/run/netns", allocID) }

func isPinned(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.NSFS_MAGIC
}

// pin mounts the namespace at origin, or else a new one, on path. It then
// outlives its processes, so that plugins can always clean up in it.
func pin(path, origin string) error {
	if err := share(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.WriteFile(path, nil, 0o444); err != nil {
		return err
	}
	if origin != "" {
		return unix.Mount(origin, path, "", unix.MS_BIND, "")
	}
	return inNewNamespace(func() error {
		return errors.Join(raiseLoopback(), unix.Mount(threadNamespace, path, "", unix.MS_BIND, ""))
	})
}

var sharing sync.Mutex

// share makes dir a shared mount, as "ip netns" and podman do. Were one of them to
// do it later, its mount would hide ours, which could then never be removed.
func share(dir string) error {
	sharing.Lock()
	defer sharing.Unlock()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount("", dir, "", unix.MS_SHARED|unix.MS_REC, ""); !errors.Is(err, unix.EINVAL) {
		return err
	}
	if err := unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	return unix.Mount("", dir, "", unix.MS_SHARED|unix.MS_REC, "")
}

func inNewNamespace(do func() error) error {
	return blocking.Run(context.Background(), func() error {
		// A thread that cannot get back stays locked, and so ends with this goroutine.
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			return err
		}
		defer home.Close()
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("unshare: %w", err)
		}
		err = do()
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		return err
	})
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

func unpin(path string) error {
	for isPinned(path) {
		if err := unix.Unmount(path, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmounting %s: %w", path, err)
		}
	}
	// A mount that is hidden elsewhere keeps the file, but is detached and holds no port.
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}
