package pin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver/container/internal/engine"
)

// Bind binds a file below root to the path at, and says whether the engine sees it there.
func Bind(ctx context.Context, e *engine.Engine, root *os.Root, name, at string) (bool, error) {
	pid := e.RootProcess(ctx)
	if pid == 0 || os.Geteuid() != 0 {
		return false, nil
	}
	// Without following links, so that it is the file that the caller checked.
	dir, err := root.Open(".")
	if err != nil {
		return false, err
	}
	defer dir.Close()
	fd, err := openWithoutLinks(int(dir.Fd()), name)
	if err != nil {
		return false, err
	}
	source := os.NewFile(uintptr(fd), name)
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return false, err
	} else if info.Mode()&os.ModeSymlink != 0 {
		return false, errors.New("it has just become a symlink")
	}

	if info.IsDir() {
		err = os.MkdirAll(at, 0o700)
	} else if err = os.MkdirAll(filepath.Dir(at), 0o700); err == nil {
		err = os.WriteFile(at, nil, 0o600)
	}
	if err != nil {
		return false, err
	}
	if err := unix.Mount(fmt.Sprint("/proc/self/fd/", fd), at, "", unix.MS_BIND, ""); errors.Is(err, unix.EPERM) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	seen, err := os.Stat(fmt.Sprintf("/proc/%d/root%s", pid, at))
	return err == nil && os.SameFile(info, seen), nil
}

// openWithoutLinks fails at a link on the way, and opens one at the end as itself.
func openWithoutLinks(dir int, name string) (int, error) {
	if parent := filepath.Dir(name); parent != "." {
		fd, err := openWithoutLinks(dir, parent)
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd)
		dir = fd
	}
	return unix.Openat(dir, filepath.Base(name), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// RemoveAll removes the pins in a directory, and never what is in them.
func RemoveAll(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		at := filepath.Join(dir, entry.Name())
		_ = unix.Unmount(at, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // if one stays, it cannot be removed
		err = errors.Join(err, os.Remove(at))
	}
	return err
}
