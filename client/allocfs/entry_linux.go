package allocfs

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

func openRoot(path string) (entry, error) { return openAt(unix.AT_FDCWD, path, unix.O_DIRECTORY) }

// child opens an entry of the directory without following a link.
func (e entry) child(name string) (entry, error) { return openAt(int(e.Fd()), name, unix.O_NOFOLLOW) }

// openAt uses O_PATH, which neither waits for a FIFO nor wakes a device.
func openAt(parent int, name string, flags int) (e entry, err error) {
	fd, err := unix.Openat(parent, name, flags|unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, err
	}
	e.File = os.NewFile(uintptr(fd), name)
	if e.info, err = e.Stat(); err == nil {
		if e.mount, err = proc.MountID(fd); err != nil {
			err = errors.Join(errors.New("the kernel does not say which mount holds the file"), err)
		}
	}
	if err != nil {
		e.Close()
	}
	return e, err
}

func (e entry) target() (string, error) {
	buffer := make([]byte, maxPathBytes)
	n, err := unix.Readlinkat(int(e.Fd()), "", buffer)
	return string(buffer[:max(n, 0)]), err
}

// open opens the same file for reading, even if its name now leads elsewhere.
func (e entry) open(name string) (*os.File, error) {
	file, err := os.OpenFile("/proc/self/fd/"+strconv.Itoa(int(e.Fd())), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, failure(name, err)
	}
	return file, nil
}
