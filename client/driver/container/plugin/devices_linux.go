package plugin

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// isRawAccess reports whether a character device gives what a block device or /dev/mem would.
// The numbers are those of the kernel's devices.txt.
func isRawAccess(info fs.FileInfo) bool {
	number := uint64(info.Sys().(*syscall.Stat_t).Rdev) //nolint:unconvert // it is narrower on some platforms
	major, minor := unix.Major(number), unix.Minor(number)
	switch major {
	case 1: // mem, kmem, port, oldmem
		return slices.Contains([]uint32{1, 2, 4, 12}, minor)
	case 10: // nvram, snapshot, and the controls of btrfs, device-mapper, loop devices and ZFS
		if slices.Contains([]uint32{144, 231, 234, 236, 237, 249}, minor) {
			return true
		}
	case 21, 90, 162, 202: // generic SCSI, flash, raw disks, the processors' registers
		return true
	}
	// These get their numbers at boot.
	described := fmt.Sprintf("/sys/dev/char/%d:%d", major, minor)
	subsystem, _ := os.Readlink(described + "/subsystem")
	name, _ := os.Readlink(described)
	return slices.Contains(strings.Fields("bsg dax mmc_rpmb nd nvme nvme-generic ubi ublk-char"), filepath.Base(subsystem)) ||
		slices.Contains(strings.Fields("crash ublk-control zfs"), filepath.Base(name))
}
