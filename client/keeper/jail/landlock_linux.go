package jail

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// enterLandlock keeps the calling thread from the abstract sockets, and from the memory and the
// open files, of all processes but its descendants. Before Linux 6.12 it does nothing.
func enterLandlock() error {
	const firstWithScopes = 6
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < firstWithScopes {
		return nil
	}
	rules := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0)
	}
	if errno != 0 {
		return os.NewSyscallError("landlock (the plugin's no_landlock turns it off)", errno)
	}
	return nil
}
