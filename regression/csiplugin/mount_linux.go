package main

import (
	"errors"
	"os"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// canMount is false for an ordinary user, whose volumes are empty directories.
func canMount() bool { return os.Geteuid() == 0 }

// serving reports whether something that still works is mounted at the path.
func serving(path string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &stat)
	return err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// mountVolume does nothing if the target is serving, and replaces a mount that has died.
func mountVolume(source, target string, bind, readOnly bool) error {
	if serving(target) {
		return nil
	}
	if err := unmount(target); err != nil {
		return err
	}
	if _, err := os.Stat(target); err != nil || !canMount() {
		return err
	}
	var err error
	if bind {
		err = unix.Mount(source, target, "", unix.MS_BIND, "")
	} else {
		err = serveFUSE(source, target)
	}
	if err != nil || !readOnly {
		return err
	}
	return unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

func serveFUSE(source, target string) error {
	root, err := fs.NewLoopbackRoot(source)
	if err != nil {
		return err
	}
	unix.Umask(0) // the kernel has applied the writer's own
	_, err = fs.Mount(target, root, &fs.Options{MountOptions: fuse.MountOptions{
		Name: "csitest", AllowOther: true, DirectMountStrict: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH,
	}})
	return err
}

// unmount succeeds if nothing is mounted. It is lazy, since a process that another
// test is just starting may hold a copy of the mount for a moment.
func unmount(target string) error {
	if !canMount() {
		return nil
	}
	if err := unix.Unmount(target, unix.MNT_DETACH); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}
