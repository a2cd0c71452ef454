package exec

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// checkHost's error completes "The driver ...".
func checkHost() error {
	if os.Geteuid() != 0 {
		return errors.New("must run as root")
	}
	fd, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return errors.New("needs Linux 5.2 or later, and the right to mount: " + err.Error())
	}
	return unix.Close(fd)
}
