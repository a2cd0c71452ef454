package jail

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A launcher closes no tree, as it is about to exec or exit.

// tree is a mount held by a descriptor, which stays valid after it is attached.
type tree struct {
	fd   int
	kind uint32
	// flags are the MOUNT_ATTR_ restrictions that it gets.
	flags       uint64
	propagation uintptr
}

// With nodev everywhere, a device that the task makes with mknod opens nothing.
const (
	noSuidNoDev = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly    = noSuidNoDev | unix.MOUNT_ATTR_RDONLY
	noExec      = noSuidNoDev | unix.MOUNT_ATTR_NOEXEC
)

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// canRestrictSubmounts is true from Linux 5.12. Before, they have to be left out.
func canRestrictSubmounts() bool {
	return !errors.Is(unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS)
}

// cloneMount returns a bind mount of source that is attached nowhere yet.
func cloneMount(source string, flags uint64) (tree, error) {
	how := uint(unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC)
	if flags&unix.MOUNT_ATTR_RDONLY == 0 || canRestrictSubmounts() {
		how |= unix.AT_RECURSIVE
	}
	fd, err := unix.OpenTree(unix.AT_FDCWD, source, how)
	if err != nil {
		return tree{}, &os.PathError{Op: "bind", Path: source, Err: err}
	}
	t := tree{fd: fd, kind: kindOf(fd), flags: flags, propagation: unix.MS_PRIVATE}
	if t.kind == unix.S_IFCHR || t.kind == unix.S_IFBLK {
		t.flags &^= unix.MOUNT_ATTR_NODEV
	}
	return t, nil
}

// kindOf asks no server, which might not answer.
func kindOf(fd int) uint32 {
	var stat unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &stat)
	return uint32(stat.Mode) & unix.S_IFMT
}

// newFS returns a new file system. Options are written as for mount(8).
func newFS(kind string, flags uint64, options ...string) (tree, error) {
	setup, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err == nil {
		defer unix.Close(setup)
	}
	for _, option := range append(options, "source="+kind) {
		if name, value, _ := strings.Cut(option, "="); err == nil {
			err = unix.FsconfigSetString(setup, name, value)
		}
	}
	if err == nil {
		err = unix.FsconfigCreate(setup)
	}
	t := tree{kind: unix.S_IFDIR, flags: flags, propagation: unix.MS_PRIVATE}
	if err == nil {
		t.fd, err = unix.Fsmount(setup, unix.FSMOUNT_CLOEXEC, int(flags))
	}
	if err != nil {
		return t, fmt.Errorf("making a file system of type %s: %w", kind, err)
	}
	return t, nil
}

// attachAt mounts the tree on a descriptor, so no path can change under it.
func (t tree) attachAt(target int) error {
	if err := t.moveTo(target); err != nil {
		return err
	}
	if err := unix.Mount("", fdPath(t.fd), "", unix.MS_REC|t.propagation, ""); err != nil {
		return err
	}
	if canRestrictSubmounts() {
		return unix.MountSetattr(t.fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: t.flags})
	}
	return t.remount()
}

func (t tree) moveTo(target int) error {
	return unix.MoveMount(t.fd, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// remount adds the tree's flags to those of its top mount. These four have the
// same values for statfs, mount and mount_setattr.
func (t tree) remount() error {
	var now unix.Statfs_t
	if err := unix.Fstatfs(t.fd, &now); err != nil {
		return err
	}
	flags := uintptr(t.flags) | uintptr(now.Flags)&(readOnly|noExec)
	return unix.Mount("", fdPath(t.fd), "", unix.MS_BIND|unix.MS_REMOUNT|flags, "")
}

// attach mounts another tree at a path below this one.
func (t tree) attach(target string, other tree) error {
	fd, err := t.openMountPoint(target, other.kind)
	if err == nil {
		err = other.attachAt(fd)
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", inRoot(target), err)
	}
	return nil
}

func (t tree) attachNew(target, kind string, flags uint64, options ...string) error {
	made, err := newFS(kind, flags, options...)
	if err != nil {
		return err
	}
	return t.attach(target, made)
}

func (t tree) attachBind(target, source string, flags uint64) error {
	made, err := cloneMount(source, flags)
	if err != nil {
		return err
	}
	return t.attach(target, made)
}

// inRoot makes a path absolute, and keeps ".." from leading above the root.
func inRoot(target string) string { return path.Join("/", target) }

// openMountPoint opens a mount point of the given kind, and creates what is missing of its
// path. It follows no link, since the task may have made any of them.
func (t tree) openMountPoint(target string, kind uint32) (int, error) {
	if target = inRoot(target); target == "/" {
		return 0, errors.New("the task's root cannot be replaced")
	}
	fd, walked := t.fd, "/"
	for name := range strings.SplitSeq(target[1:], "/") {
		walked = path.Join(walked, name)
		wantDir := walked != target || kind == unix.S_IFDIR
		var err error
		if fd, err = openOrMake(fd, name, wantDir); err != nil {
			return 0, &os.PathError{Op: "create", Path: walked, Err: err}
		}
		switch found := kindOf(fd); {
		case wantDir && found == unix.S_IFLNK:
			return 0, fmt.Errorf("%s is a symbolic link", walked)
		case wantDir && found != unix.S_IFDIR:
			return 0, fmt.Errorf("%s is not a directory", walked)
		case !wantDir && found == unix.S_IFDIR:
			return 0, fmt.Errorf("%s is a directory", walked)
		}
	}
	return fd, nil
}

func openOrMake(parent int, name string, dir bool) (int, error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(parent, name, flags, 0)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	if dir {
		err = unix.Mkdirat(parent, name, 0o755)
	} else {
		err = unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return 0, err
	}
	return unix.Openat(parent, name, flags, 0)
}
