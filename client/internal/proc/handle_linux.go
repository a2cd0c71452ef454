package proc

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
)

// Handle tells how a process ended that is not our child. The zero Handle knows nothing.
type Handle struct {
	id    ID
	pidfd *os.File
}

// Open has to be called before the process is reaped.
func (id ID) Open() Handle {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return Handle{id: id}
	}
	// Checked afterwards, so that the descriptor is not that of a new owner of the PID.
	if now, err := Identify(id.PID); err != nil || now != id {
		unix.Close(fd)
		return Handle{}
	}
	return Handle{id, os.NewFile(uintptr(fd), "pidfd")}
}

// OpenPinned is like Open, but works at any time if a handle has been pinned at path.
func (id ID) OpenPinned(path string) Handle {
	if !isPinned(path) {
		return id.Open()
	}
	pidfd, err := os.Open(path)
	if err != nil {
		return id.Open()
	}
	return Handle{id, pidfd}
}

func isPinned(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.PID_FS_MAGIC
}

// Pin mounts the handle at path, where it outlives this process. That needs root and Linux 6.14.
func (h Handle) Pin(path string) error {
	if h.pidfd == nil || isPinned(path) {
		return nil
	}
	// The older mount call refuses a pidfd.
	mount, err := unix.OpenTree(int(h.pidfd.Fd()), "", unix.AT_EMPTY_PATH|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("open_tree", err)
	}
	defer unix.Close(mount)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return os.NewSyscallError("move_mount", unix.MoveMount(mount, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// Unpin undoes Pin, if there is anything to undo.
func Unpin(path string) {
	_ = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	_ = unix.Unlink(path)
}

// Close leaves a pin in place.
func (h Handle) Close() {
	if h.pidfd != nil {
		h.pidfd.Close()
	}
}

// Exit knows the status of a zombie, and from Linux 6.15 also that of a process that has been reaped.
func (h Handle) Exit() (status unix.WaitStatus, known bool) {
	// In this order, a process that is reaped meanwhile is not missed.
	if status, known = h.id.ZombieExit(); known || h.pidfd == nil {
		return status, known
	}
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	err := unix.IoctlPidfdInfo(int(h.pidfd.Fd()), &info)
	return unix.WaitStatus(info.Exit_code), err == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
}

// ZombieExit knows the status of a process that has ended and that nobody has reaped yet.
func (id ID) ZombieExit() (status unix.WaitStatus, known bool) {
	// The kernel shows 0 to those who may not trace the process. This link needs the same right.
	if _, err := os.Readlink("/proc/" + strconv.Itoa(id.PID) + "/ns/pid"); err != nil {
		return 0, false
	}
	stat, err := ReadStat(id.PID)
	return unix.WaitStatus(stat.ExitStatus), err == nil && stat.Start == id.Start && stat.Dead && stat.ExitStatus >= 0
}

// Signalled plus a signal's number is the exit code of a process it ended.
const Signalled = 128

// ExitOf translates what wait says of a process that has ended.
func ExitOf(status unix.WaitStatus) driver.Exit {
	if status.Signaled() {
		return driver.Exit{Code: Signalled + int(status.Signal()), Signal: int(status.Signal())}
	}
	return driver.Exit{Code: status.ExitStatus()}
}
