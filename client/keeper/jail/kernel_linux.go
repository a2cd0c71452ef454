package jail

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// mountKernelFS mounts /proc and /sys, without the parts that act on the host.
func mountKernelFS(root tree) error {
	err := errors.Join(root.attachNew("/proc", "proc", noExec), root.attachNew("/sys", "sysfs", noExec|readOnly))
	if err != nil {
		return err
	}
	inside := fdPath(root.fd)
	for _, path := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"} {
		if err := root.attachBind(path, inside+path, readOnly); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, path := range []string{"/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/acpi", "/proc/scsi", "/sys/firmware"} {
		info, err := os.Lstat(inside + path)
		switch {
		case err != nil:
			continue
		case info.IsDir():
			err = root.attachNew(path, "tmpfs", readOnly)
		default:
			err = root.attachBind(path, os.DevNull, readOnly)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func mountDevices(root tree) (tree, error) {
	dev, err := newFS("tmpfs", noSuidNoDev, "mode=755", "size=1m")
	if err == nil {
		err = root.attach("/dev", dev)
	}
	if err != nil {
		return dev, err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err = errors.Join(err, dev.attachBind(name, "/dev/"+name, readOnly))
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx",
	} {
		err = errors.Join(err, unix.Symlinkat(target, dev.fd, name))
	}
	if queues, missing := newFS("mqueue", noExec); missing == nil {
		err = errors.Join(err, dev.attach("mqueue", queues))
	}
	return dev, errors.Join(err,
		dev.attachNew("pts", "devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "gid=5", "mode=620", "ptmxmode=666"),
		dev.attachNew("shm", "tmpfs", noExec, "mode=1777", "size=64m"),
	)
}

// ReopenNull swaps the host's /dev/null among descriptors 0 to 2 for the jail's.
// Through the host's, a task could change that file's mode for everyone.
func ReopenNull() error {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	for fd := range 3 {
		if kindOf(fd) == unix.S_IFCHR {
			err = errors.Join(err, unix.Dup3(null, fd, 0))
		}
	}
	return err
}
