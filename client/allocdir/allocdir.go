// Package allocdir makes and removes the directories of allocations.
//
// Tasks can write to them, so every access goes through an os.Root: no link
// that a task leaves leads out of its allocation.
package allocdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// Paths within an allocation's directory, and within a task's.
const (
	Shared = "alloc"
	Data   = "alloc/data"
	Logs   = "alloc/logs"

	Local   = "local"
	Secrets = "secrets"
	private = "private"
)

// ReadFlags open a file for reading without waiting, should a task have made it a FIFO.
const ReadFlags = os.O_RDONLY | syscall.O_NONBLOCK

// Dir is the absolute path of one allocation's directory.
type Dir string

// For returns the directory of an allocation.
func For(parent, allocID string) Dir { return Dir(filepath.Join(parent, allocID)) }

// Path returns the host's path for one within the directory.
func (d Dir) Path(parts ...string) string {
	return filepath.Join(string(d), filepath.Join(parts...))
}

// Open returns the directory as a root.
func (d Dir) Open() (*os.Root, error) { return os.OpenRoot(string(d)) }

func (d Dir) within(do func(*os.Root) error) error {
	root, err := d.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	return do(root)
}

// MakeParent makes the directory that holds all allocations. Tasks of any user
// may pass through it, but not list it.
func MakeParent(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(path, 0o711); err != nil {
		return err
	}
	return os.Chmod(path, 0o711)
}

// Make makes the directory and the part of it that all tasks share.
func (d Dir) Make() error {
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	return d.within(func(root *os.Root) error {
		if err := root.Chmod(".", 0o755); err != nil {
			return err
		}
		return makeWritable(root, fs.ModePerm, Shared, Data, Logs, filepath.Join(Shared, "tmp"))
	})
}

// MakeTask makes a task's directory, or what is missing of it.
func (d Dir) MakeTask(task string) error {
	return d.within(func(root *os.Root) error {
		in := func(name string) string { return filepath.Join(task, name) }
		if err := makeWritable(root, fs.ModePerm, task, in(Local), in(Secrets), in(private)); err != nil {
			return err
		}
		return makeWritable(root, fs.ModePerm|fs.ModeSticky, in("tmp"))
	})
}

// makeWritable makes directories that a task of any user can write to. It leaves
// alone whatever else a task has put in the place of one.
func makeWritable(root *os.Root, mode fs.FileMode, names ...string) error {
	for _, name := range names {
		if err := root.Mkdir(name, fs.ModePerm); errors.Is(err, fs.ErrExist) {
			if info, err := root.Lstat(name); err == nil && !info.IsDir() {
				continue
			}
		} else if err != nil {
			return err
		}
		if err := setOwnerAndMode(root, name, mode); err != nil {
			return err
		}
	}
	return nil
}

func setOwnerAndMode(root *os.Root, name string, mode fs.FileMode) error {
	dir, err := root.OpenFile(name, ReadFlags, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	if uid, gid, ok := nobody(); ok {
		// The mode admits everyone, so a file system without owners will do.
		_ = dir.Chown(uid, gid)
	}
	return dir.Chmod(mode)
}

var nobodyUser = sync.OnceValue(func() *user.User {
	found, _ := user.Lookup("nobody")
	return found
})

func nobody() (uid, gid int, ok bool) {
	if os.Geteuid() != 0 || nobodyUser() == nil {
		return 0, 0, false
	}
	uid, uidErr := strconv.Atoi(nobodyUser().Uid)
	gid, gidErr := strconv.Atoi(nobodyUser().Gid)
	return uid, gid, uidErr == nil && gidErr == nil
}

// WritePayload writes a dispatched job's payload below the task's local/.
func (d Dir) WritePayload(task, file string, payload []byte) error {
	path := filepath.Join(task, Local, file)
	return d.within(func(root *os.Root) error {
		if err := root.MkdirAll(filepath.Dir(path), fs.ModePerm); err != nil {
			return err
		}
		if err := root.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		out, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, err = out.Write(payload)
		return errors.Join(err, out.Chmod(0o644), out.Close())
	})
}

// TakeOver moves alloc/data and each task's local/ here from a predecessor on
// the same node. What has moved, or was never there, is skipped. Mounts that
// the predecessor left would move along, so they are unmounted.
func (d Dir) TakeOver(previous Dir, tasks []string) error {
	if err := previous.unmountAll(); err != nil {
		return err
	}
	return Dir(filepath.Dir(string(d))).within(func(parent *os.Root) error {
		for _, path := range keptPaths(tasks) {
			from := filepath.Join(filepath.Base(string(previous)), path)
			to := filepath.Join(filepath.Base(string(d)), path)
			if !isDir(parent, filepath.Dir(from)) || !isDir(parent, from) {
				continue
			}
			if err := makeWritable(parent, fs.ModePerm, filepath.Dir(to)); err != nil {
				return err
			}
			if err := errors.Join(removeAll(parent, to), parent.Rename(from, to)); err != nil {
				return fmt.Errorf("moving %s: %w", path, err)
			}
		}
		return nil
	})
}

// Exists reports whether the directory, or this path within it, is there.
func (d Dir) Exists(parts ...string) bool {
	_, err := os.Lstat(d.Path(parts...))
	return !errors.Is(err, fs.ErrNotExist)
}

// HasData reports whether there is anything for TakeOver to move. What cannot be read may be.
func (d Dir) HasData(tasks []string) (has bool) {
	err := d.within(func(root *os.Root) error {
		has = slices.ContainsFunc(keptPaths(tasks), func(path string) bool {
			return isDir(root, filepath.Dir(path)) && isDir(root, path) && !isEmpty(root, path)
		})
		return nil
	})
	return has || err != nil && !errors.Is(err, fs.ErrNotExist)
}

func isEmpty(root *os.Root, name string) bool {
	dir, err := root.OpenFile(name, ReadFlags, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// isDir is false for a link to a directory.
func isDir(root *os.Root, name string) bool {
	info, err := root.Lstat(name)
	return err == nil && info.IsDir()
}

// unmountAll unmounts everything below the directory.
func (d Dir) unmountAll() error {
	for {
		points, err := d.mountPoints()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || len(points) == 0 {
			return err
		}
		err = d.within(func(root *os.Root) error {
			parent, err := root.OpenFile(filepath.Dir(points[0]), ReadFlags, 0)
			if err != nil {
				return err
			}
			defer parent.Close()
			return detach(parent, filepath.Base(points[0]))
		})
		if err != nil {
			return fmt.Errorf("unmounting %s: %w", d.Path(points[0]), err)
		}
	}
}
