package allocdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/handover"
)

// RebuildChroot undoes RemoveChroot, since upstream builds a task's chroot only once. It replaces none of the
// task's own files, and can be repeated. The task must not be running.
func (d Dir) RebuildChroot(task string, system map[string]string) error {
	allocs, err := os.Stat(filepath.Dir(string(d)))
	if err != nil {
		return err
	}
	return d.within(func(root *os.Root) error {
		own, err := root.OpenRoot(task)
		if err != nil {
			return err
		}
		defer own.Close()
		if _, err := own.Lstat(handover.ExecutorLog); err != nil {
			// RemoveChroot takes the FIFO's age for that of the copy.
			_ = root.Remove(filepath.Join(Logs, handover.FIFOName(task, "stdout")))
			for source, target := range system {
				if err := embedAt(own, filepath.Join(".", filepath.Join("/", target)), source, allocs); err != nil {
					return fmt.Errorf("putting %s into the chroot: %w", source, err)
				}
			}
		}
		return bindShared(root, task)
	})
}

func embedAt(root *os.Root, name, source string, allocs fs.FileInfo) error {
	resolved, err := filepath.EvalSymlinks(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err = errors.Join(err, root.MkdirAll(filepath.Dir(name), 0o755)); err != nil {
		return err
	}
	parent, err := openUnmounted(root, filepath.Dir(name), ReadFlags|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer parent.Close()
	return embed(parent, filepath.Base(name), resolved, allocs)
}

// embed links or copies source, without the allocations' directory. Within the task's, it enters no link and no mount.
func embed(parent *os.File, name, source string, allocs fs.FileInfo) error {
	host, err := os.Lstat(source)
	if errors.Is(err, fs.ErrNotExist) || err == nil && os.SameFile(host, allocs) {
		return nil
	} else if err != nil {
		return err
	}
	path := filepath.Join(fdPath(parent), name)
	if there, err := os.Lstat(path); err == nil {
		switch {
		case isMountPoint(parent, name):
			return nil
		case there.IsDir() && host.IsDir():
		case there.IsDir() || there.Mode().IsRegular() && there.Size() == 0:
			// If it is empty, Drover's own jail had a mount there.
			if unlink(parent, name) != nil {
				return nil //nolint:nilerr // It is the task's.
			}
		default:
			return nil
		}
	}
	switch {
	case host.IsDir():
		return embedDir(parent, name, source, host, allocs)
	case !host.Mode().IsRegular() && host.Mode().Type() != fs.ModeSymlink, os.Link(source, path) == nil:
		return nil
	case host.Mode().IsRegular():
		return copyTo(path, source, host)
	}
	target, err := os.Readlink(source)
	if err != nil {
		return err
	}
	return os.Symlink(target, path)
}

func embedDir(parent *os.File, name, source string, host, allocs fs.FileInfo) error {
	if err := unix.Mkdirat(int(parent.Fd()), name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return &os.PathError{Op: "mkdir", Path: filepath.Join(parent.Name(), name), Err: err}
	}
	dir, err := openIn(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := os.ReadDir(source)
	err = errors.Join(err, makeLike(dir, host))
	for _, entry := range entries {
		if err == nil {
			err = embed(dir, entry.Name(), filepath.Join(source, entry.Name()), allocs)
		}
	}
	return err
}

// copyTo leaves no part of a file under its name.
func copyTo(path, source string, host fs.FileInfo) error {
	in, err := os.OpenFile(source, ReadFlags, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.CreateTemp(filepath.Dir(path), ".copy")
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err = errors.Join(err, makeLike(out, host), out.Close()); err != nil {
		return errors.Join(err, os.Remove(out.Name()))
	}
	return os.Rename(out.Name(), path)
}

func makeLike(file *os.File, host fs.FileInfo) error {
	if owner, ok := host.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // otherwise it stays the agent's
	}
	return file.Chmod(host.Mode() &^ (fs.ModeSetuid | fs.ModeSetgid))
}

// bindShared mounts the allocation's shared directory in the task's.
func bindShared(root *os.Root, task string) error {
	name := filepath.Join(task, Shared)
	if err := root.MkdirAll(name, 0o755); err != nil {
		return err
	}
	target, err := openUnmounted(root, name, ReadFlags|unix.O_DIRECTORY)
	if errors.Is(err, errMounted) {
		return nil
	} else if err != nil {
		return err
	}
	defer target.Close()
	shared, err := root.OpenFile(Shared, ReadFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer shared.Close()
	return os.NewSyscallError("mount", unix.Mount(fdPath(shared), fdPath(target), "", unix.MS_BIND, ""))
}
