package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// hidden holds paths of the host that a task must not see, with no link among their directories.
type hidden []string

// resolveHidden lists a link and also what it leads to. Of a path that does not
// exist it lists the first missing part, so that it stays hidden once it is made.
func resolveHidden(paths []string) (all hidden) {
	dirs := map[string]string{}
	for _, path := range paths {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			dir, known := dirs[filepath.Dir(path)]
			if !known {
				dir, _ = filepath.EvalSymlinks(filepath.Dir(path))
				dirs[filepath.Dir(path)] = dir
			}
			if dir == "" {
				continue
			}
			path = filepath.Join(dir, filepath.Base(path))
			all = append(all, path)
			if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSymlink {
				if target, err := filepath.EvalSymlinks(path); err == nil {
					all = append(all, target)
				}
			}
			break
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// covers reports whether path is hidden, or lies in a hidden directory.
func (h hidden) covers(path string) bool {
	return slices.ContainsFunc(h, func(one string) bool {
		_, inside := below(one, path)
		return inside || one == path
	})
}

// inside returns the outermost hidden paths that lie in dir.
func (h hidden) inside(dir string) (found hidden) {
	for _, path := range h {
		if _, ok := below(dir, path); ok && !found.covers(path) {
			found = append(found, path)
		}
	}
	return found
}

// newCover returns something empty to mount on a directory or a file.
func newCover(isDir bool) (tree, error) {
	if isDir {
		return newFS("tmpfs", readOnly)
	}
	return cloneMount(os.DevNull, readOnly)
}

// hideInVolume covers what is hidden in a volume that has been mounted. The kernel removes a cover when the
// host replaces the file under it, so a read-only volume shows such a file's directory as a part of the system.
func (v *view) hideInVolume(volume binding) error {
	inside := v.hidden.inside(volume.source)
	var shown hidden
	for _, path := range inside {
		info, err := os.Lstat(path)
		if dir := filepath.Dir(path); err == nil && !info.IsDir() && volume.flags&unix.MOUNT_ATTR_RDONLY != 0 {
			shown = append(shown, dir)
		}
	}
	slices.Sort(shown)
	for i, dir := range shown {
		if !shown[:i].covers(dir) {
			if err := v.show(dir, volume.targetOf(dir), noOwnFiles); err != nil {
				return err
			}
		}
	}
	for _, path := range inside {
		info, err := os.Lstat(fdPath(v.root.fd) + volume.targetOf(path))
		if err != nil || info.Mode().Type() == fs.ModeSymlink {
			continue
		}
		cover, err := newCover(info.IsDir())
		if err == nil {
			err = v.root.attach(volume.targetOf(path), cover)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// HideFrom covers the paths of Hidden that a running task sees through System. alive
// says whether pid still names the task. A file of the task's own stays.
func (j *Jail) HideFrom(pid int, alive func() bool) error {
	at := "/proc/" + strconv.Itoa(pid)
	namespace, nsErr := os.Open(at + "/ns/mnt")
	if nsErr == nil {
		defer namespace.Close()
	}
	root, rootErr := os.OpenRoot(at + "/root")
	if rootErr == nil {
		defer root.Close()
	}
	if !alive() {
		return nil
	} else if err := errors.Join(nsErr, rootErr); err != nil {
		return err
	}
	system, err := j.system()
	if err != nil {
		return err
	}
	all := resolveHidden(j.Hidden)
	for _, part := range system {
		paths := all.inside(part.source)
		if all.covers(part.source) {
			paths = hidden{part.source}
		}
		for _, path := range paths {
			if failure := j.coverInTask(namespace, root, path, part.targetOf(path)[1:]); failure != nil {
				err = errors.Join(err, fmt.Errorf("hiding %s: %w", path, failure))
			}
		}
	}
	return err
}

func (j *Jail) coverInTask(namespace *os.File, root *os.Root, path, name string) (err error) {
	host, hostErr := os.Lstat(path)
	seen, seenErr := root.Lstat(name)
	// The last is true of a file that is covered already.
	if hostErr != nil || seenErr != nil || seen.Mode().Type() == fs.ModeSymlink || seen.Mode().Type() != host.Mode().Type() {
		return nil //nolint:nilerr // The task does not see the host's file.
	}
	// An overlay changes a file's device and inode numbers, but not its time. It may also show a file that the host has replaced.
	own := !seen.ModTime().Equal(host.ModTime())
	if j.Root != "" {
		_, err := os.Lstat(filepath.Join(j.Root, name))
		// A directory's cover has the sticky mode of a new tmpfs.
		own = own && (err == nil || seen.Mode()&fs.ModeSticky != 0)
	}
	if j.Copied {
		// A copy has a time of its own.
		own = seen.IsDir() && seen.Mode()&fs.ModeSticky != 0
	}
	if own && host.IsDir() {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			err = errors.Join(err, j.coverInTask(namespace, root, filepath.Join(path, entry.Name()), filepath.Join(name, entry.Name())))
		}
	}
	if own {
		return err
	}
	target, err := root.OpenFile(name, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	cover, err := newCover(host.IsDir())
	if err != nil {
		return err
	}
	defer unix.Close(cover.fd)
	return inMountNamespace(namespace, func() error {
		if err := cover.moveTo(int(target.Fd())); err != nil {
			return err
		}
		if !canRestrictSubmounts() {
			return nil
		}
		return unix.MountSetattr(cover.fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: cover.flags, Propagation: unix.MS_PRIVATE})
	})
}

// inMountNamespace runs do on a thread that then exits.
func inMountNamespace(namespace *os.File, do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot exit, and /proc/self shows its namespace.
			defer runtime.UnlockOSThread()
			done <- inMountNamespace(namespace, do)
			return
		}
		err := unix.Unshare(unix.CLONE_FS)
		if err == nil {
			err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS)
		}
		if err == nil {
			err = do()
		}
		done <- err
	}()
	return <-done
}
