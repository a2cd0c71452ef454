package main

import (
	"errors"
	"os"
	"sync"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// canMount is false for an ordinary user, whose volumes are empty directories.
func canMount() bool { return os.Geteuid() == 0 }

// made holds the paths that this process has mounted. It must never ask its own
// FUSE server anything: killed in the middle of that, it could not exit.
var made sync.Map

// serving reports whether something that still works is mounted at the path.
func (p *plugin) serving(path string) bool {
	if _, own := made.Load(path); own || !p.Durable {
		return own
	}
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// mountVolume does nothing if the target is serving, and replaces a mount that has died.
func (p *plugin) mountVolume(source, target string, bind, readOnly bool) error {
	if p.serving(target) {
		return nil
	}
	if err := unmount(target); err != nil {
		return err
	}
	if _, err := os.Stat(target); err != nil {
		return err
	}
	var err error
	switch {
	case !canMount():
	case bind:
		err = unix.Mount(source, target, "", unix.MS_BIND, "")
	default:
		err = serveFUSE(source, target)
	}
	if err == nil && readOnly && canMount() {
		err = unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	}
	if err == nil {
		made.Store(target, true)
	}
	return err
}

func serveFUSE(source, target string) error {
	root, err := fs.NewLoopbackRoot(source)
	if err != nil {
		return err
	}
	unix.Umask(0) // the kernel has applied the writer's own
	// fs.Mount would open a file in the new mount.
	server, err := fuse.NewServer(fs.NewNodeFS(root, new(fs.Options)), target, &fuse.MountOptions{
		Name: "csitest", AllowOther: true, DirectMountStrict: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH,
	})
	if err == nil {
		go server.Serve()
	}
	return err
}

// unmount succeeds if nothing is mounted. It is lazy, since a process that another
// test is just starting may hold a copy of the mount for a moment.
func unmount(target string) error {
	if made.Delete(target); !canMount() {
		return nil
	}
	if err := unix.Unmount(target, unix.MNT_DETACH); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}
