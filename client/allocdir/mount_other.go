//go:build !linux

package allocdir

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func mountID(file *os.File) (string, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return fmt.Sprint(stat.Dev), err
}

func detach(*os.File, string) error { return errors.ErrUnsupported }

func (Dir) mountPoints() ([]string, error) { return nil, nil }

func mountTmpfs(*os.File, int) error { return os.ErrPermission }
