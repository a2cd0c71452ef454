package jail

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// CloneFlags make the namespaces in which Build must be called.
func (j *Jail) CloneFlags() uintptr {
	flags := uintptr(unix.CLONE_NEWNS)
	if !j.HostPID {
		flags |= unix.CLONE_NEWPID
	}
	if !j.HostIPC {
		flags |= unix.CLONE_NEWIPC
	}
	return flags
}

// Restrict leaves the calling thread, and the program that it becomes, with the
// jail's capabilities and no way to gain more. It calls changeUser on the way.
func (j *Jail) Restrict(changeUser func() error) error {
	prctl := func(option int, a, b uintptr) error {
		return os.NewSyscallError("prctl", unix.Prctl(option, a, b, 0, 0))
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	// "all" means all that the agent has.
	kept := j.Capabilities & (uint64(sets[1].Permitted)<<32 | uint64(sets[0].Permitted))
	for bit := range uintptr(64) {
		if kept>>bit&1 == 1 {
			continue
		}
		if err := prctl(unix.PR_CAPBSET_DROP, bit, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("dropping capability %d: %w", bit, err)
		}
	}
	if err := errors.Join(prctl(unix.PR_SET_KEEPCAPS, 1, 0), prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0)); err != nil {
		return err
	}
	if err := changeUser(); err != nil {
		return err
	}
	for i := range sets {
		half := uint32(kept >> (32 * i))
		sets[i] = unix.CapUserData{Effective: half, Permitted: half, Inheritable: half}
	}
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	// Only ambient capabilities outlast an exec by another user than root.
	for bit := range uintptr(64) {
		if kept>>bit&1 == 0 {
			continue
		}
		if err := prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, bit); err != nil {
			return fmt.Errorf("keeping capability %d: %w", bit, err)
		}
	}
	if j.Landlock {
		if err := enterLandlock(); err != nil {
			return err
		}
	}
	if j.Seccomp {
		return filterCalls(kept)
	}
	return nil
}
