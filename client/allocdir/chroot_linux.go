package allocdir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/handover"
)

// RemoveChroot deletes the links to and copies of the host's files that upstream has put in a task's directory, and
// keeps the task's own. A new root would show them on top of the host's, with any secrets among them. system
// gives, by the host's path, where they are. It does nothing in a directory that upstream did not build.
func (d Dir) RemoveChroot(task string, system map[string]string) error {
	return d.within(func(root *os.Root) error {
		dir, err := root.OpenFile(task, ReadFlags|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		started, startErr := timesOf(dir, handover.ExecutorLog)
		mounted := isMountPoint(dir, Shared)
		if startErr != nil && !mounted {
			return nil
		}
		c := chroot{end: started.born}
		if startErr != nil {
			c.end = time.Now()
		}
		if own, err := timesOf(dir, "."); err == nil && own.exact {
			c.begin = own.born
		}
		// Upstream makes this after the copy, and before the task's artifacts and templates.
		if fifo, err := timesOf(dir, filepath.Join("..", Logs, handover.FIFOName(task, "stdout"))); err == nil && fifo.exact && fifo.born.Before(c.end) {
			c.end, c.onlyCopies = fifo.born, true
		}
		for source, target := range system {
			if err := c.removeAt(root, filepath.Join(task, filepath.Join("/", target)), source); err != nil {
				return err
			}
		}
		// These two go last, so that an interrupted removal is repeated.
		if mounted {
			if err := detach(dir, Shared); err != nil {
				return err
			}
		}
		return removeEntry(dir, handover.ExecutorLog)
	})
}

func isMountPoint(parent *os.File, name string) bool {
	file, err := openIn(parent, name, unix.O_PATH)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(checkSameMount(parent, file), errMounted)
}

// chroot tells upstream's files from the task's by when they were made.
type chroot struct {
	// The directory was made at begin, which may be unknown, and the copy was done by end.
	begin, end time.Time
	// onlyCopies says that nothing else was put there until end.
	onlyCopies bool
}

type fileTimes struct {
	unix.Statx_t
	// born is exact if the file system records it, and otherwise the time of the last change.
	born  time.Time
	exact bool
}

func timeOf(stamp unix.StatxTimestamp) time.Time { return time.Unix(stamp.Sec, int64(stamp.Nsec)) }

func timesOf(dir *os.File, name string) (file fileTimes, err error) {
	err = unix.Statx(int(dir.Fd()), name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &file.Statx_t)
	if file.born, file.exact = timeOf(file.Btime), file.Mask&unix.STATX_BTIME != 0; !file.exact {
		file.born = timeOf(file.Ctime)
	}
	return file, err
}

func (c chroot) removeAt(root *os.Root, name, source string) error {
	parent, err := openUnmounted(root, filepath.Dir(name), ReadFlags|unix.O_DIRECTORY)
	if err != nil {
		return nil //nolint:nilerr // Upstream put nothing there, or the task has replaced it.
	}
	defer parent.Close()
	return c.remove(parent, filepath.Base(name), source)
}

// remove goes by descriptors, and enters no link and no mount.
func (c chroot) remove(parent *os.File, name, source string) error {
	file, err := timesOf(parent, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return &os.PathError{Op: "stat", Path: filepath.Join(parent.Name(), name), Err: err}
	}
	if file.Mode&unix.S_IFMT == unix.S_IFDIR {
		if err := c.removeIn(parent, name, source); err != nil || file.exact && !file.born.Before(c.end) {
			return err
		}
	} else if !c.made(parent, name, file, source) {
		return nil
	}
	if err := unlink(parent, name); err != nil && !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EBUSY) {
		return &os.PathError{Op: "remove", Path: filepath.Join(parent.Name(), name), Err: err}
	}
	return nil
}

func (c chroot) removeIn(parent *os.File, name, source string) error {
	if isMountPoint(parent, name) {
		return nil
	}
	dir, err := openIn(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if err == nil {
			err = c.remove(dir, name, filepath.Join(source, name))
		}
	}
	return err
}

// made reports whether upstream made a file from the host's at source.
func (c chroot) made(parent *os.File, name string, file fileTimes, source string) bool {
	// Being older than its directory, it is a hard link.
	if file.born.Before(c.begin) {
		return true
	}
	early := file.born.Before(c.end) && timeOf(file.Mtime).Before(c.end)
	if early && c.onlyCopies {
		return true
	}
	host, err := timesOf(parent, source)
	switch {
	case err != nil:
		return false
	case host.Ino == file.Ino && host.Dev_major == file.Dev_major && host.Dev_minor == file.Dev_minor:
		return true
	case !early:
		return false
	default:
		return timeOf(host.Ctime).After(file.born) || sameContent(filepath.Join(fdPath(parent), name), source)
	}
}

func sameContent(a, b string) bool {
	first := contentOf(a)
	return first != nil && bytes.Equal(first, contentOf(b))
}

// contentOf is a link's target, a plain file's digest, or nil.
func contentOf(path string) []byte {
	if target, err := os.Readlink(path); err == nil {
		return []byte(target)
	}
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, ReadFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return nil
	}
	return digest.Sum(nil)
}
