//go:build unix

package inplace

import (
	"os"

	"golang.org/x/sys/unix"
)

// ownLike gives a file to the owner of dir, since root runs the command and a server often runs as another user.
func ownLike(file *os.File, dir string) error {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil || os.Geteuid() != 0 {
		return err
	}
	return file.Chown(int(stat.Uid), int(stat.Gid))
}
