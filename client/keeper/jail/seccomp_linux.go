package jail

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const sysAdmin = 1 << unix.CAP_SYS_ADMIN

// architectures names the columns of deniedCalls. A 64-bit kernel also runs the 32-bit programs that follow it here.
var architectures = [4]uint32{unix.AUDIT_ARCH_X86_64, unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_AARCH64, unix.AUDIT_ARCH_ARM}

var columnsByGOARCH = map[string][]int{"amd64": {0, 1}, "386": {0, 1}, "arm64": {2, 3}, "arm": {2, 3}}

// deniedCalls fail with EPERM, unless the task has one of the capabilities. The
// number is 0 where an architecture lacks the call.
var deniedCalls = []struct {
	name    string
	numbers [4]uint32
	unless  uint64
}{
	// These reach files outside the root, the agent's keys, or much of the kernel.
	{"open_by_handle_at", [4]uint32{304, 342, 265, 371}, 0},
	{"add_key", [4]uint32{248, 286, 217, 309}, 0},
	{"keyctl", [4]uint32{250, 288, 219, 311}, 0},
	{"request_key", [4]uint32{249, 287, 218, 310}, 0},
	{"io_uring_setup", [4]uint32{425, 425, 425, 425}, 0},
	{"io_uring_enter", [4]uint32{426, 426, 426, 426}, 0},
	{"io_uring_register", [4]uint32{427, 427, 427, 427}, 0},
	{"uselib", [4]uint32{134, 86, 0, 86}, 0},
	// A user namespace would otherwise let any task make these.
	{"mount", [4]uint32{165, 21, 40, 21}, sysAdmin},
	{"umount", [4]uint32{0, 22, 0, 0}, sysAdmin},
	{"umount2", [4]uint32{166, 52, 39, 52}, sysAdmin},
	{"pivot_root", [4]uint32{155, 217, 41, 218}, sysAdmin},
	{"fsopen", [4]uint32{430, 430, 430, 430}, sysAdmin},
	{"fsconfig", [4]uint32{431, 431, 431, 431}, sysAdmin},
	{"fsmount", [4]uint32{432, 432, 432, 432}, sysAdmin},
	{"fspick", [4]uint32{433, 433, 433, 433}, sysAdmin},
	{"move_mount", [4]uint32{429, 429, 429, 429}, sysAdmin},
	{"open_tree", [4]uint32{428, 428, 428, 428}, sysAdmin},
	{"open_tree_attr", [4]uint32{467, 467, 467, 467}, sysAdmin},
	{"mount_setattr", [4]uint32{442, 442, 442, 442}, sysAdmin},
	{"setns", [4]uint32{308, 346, 268, 375}, sysAdmin},
	{"swapon", [4]uint32{167, 87, 224, 87}, sysAdmin},
	{"swapoff", [4]uint32{168, 115, 225, 115}, sysAdmin},
	{"quotactl", [4]uint32{179, 131, 60, 131}, sysAdmin},
	{"quotactl_fd", [4]uint32{443, 443, 443, 443}, sysAdmin},
	{"fanotify_init", [4]uint32{300, 338, 262, 367}, sysAdmin},
	{"bpf", [4]uint32{321, 357, 280, 386}, sysAdmin | 1<<unix.CAP_BPF},
	{"perf_event_open", [4]uint32{298, 336, 241, 364}, sysAdmin | 1<<unix.CAP_PERFMON},
	{"syslog", [4]uint32{103, 103, 116, 103}, sysAdmin | 1<<unix.CAP_SYSLOG},
	{"userfaultfd", [4]uint32{323, 374, 282, 388}, 1 << unix.CAP_SYS_PTRACE},
	{"init_module", [4]uint32{175, 128, 105, 128}, 1 << unix.CAP_SYS_MODULE},
	{"finit_module", [4]uint32{313, 350, 273, 379}, 1 << unix.CAP_SYS_MODULE},
	{"delete_module", [4]uint32{176, 129, 106, 129}, 1 << unix.CAP_SYS_MODULE},
	{"reboot", [4]uint32{169, 88, 142, 88}, 1 << unix.CAP_SYS_BOOT},
	{"kexec_load", [4]uint32{246, 283, 104, 347}, 1 << unix.CAP_SYS_BOOT},
	{"kexec_file_load", [4]uint32{320, 0, 294, 401}, 1 << unix.CAP_SYS_BOOT},
	{"settimeofday", [4]uint32{164, 79, 170, 79}, 1 << unix.CAP_SYS_TIME},
	{"clock_settime", [4]uint32{227, 264, 112, 262}, 1 << unix.CAP_SYS_TIME},
	{"clock_settime64", [4]uint32{0, 404, 0, 404}, 1 << unix.CAP_SYS_TIME},
	{"iopl", [4]uint32{172, 110, 0, 0}, 1 << unix.CAP_SYS_RAWIO},
	{"ioperm", [4]uint32{173, 101, 0, 0}, 1 << unix.CAP_SYS_RAWIO},
	{"acct", [4]uint32{163, 51, 89, 51}, 1 << unix.CAP_SYS_PACCT},
}

// seccompFilter refuses deniedCalls, and every call of an architecture that is not among columns.
func seccompFilter(columns []int, capabilities uint64) (filter []unix.SockFilter) {
	const (
		load, equal, atLeast, finish = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE, unix.BPF_RET
		numberOffset, archOffset     = 0, 4
		// Calls of the x32 ABI arrive as those of amd64, with this added.
		x32 = 1 << 30
	)
	refuse := unix.SockFilter{Code: finish, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	filter = append(filter, unix.SockFilter{Code: load, K: archOffset})
	for _, column := range columns {
		tests := []unix.SockFilter{{Code: atLeast, K: x32}}
		for _, call := range deniedCalls {
			if call.numbers[column] != 0 && call.unless&capabilities == 0 {
				tests = append(tests, unix.SockFilter{Code: equal, K: call.numbers[column]})
			}
		}
		for i := range tests {
			tests[i].Jt = uint8(len(tests) - i)
		}
		filter = append(filter, unix.SockFilter{Code: equal, K: architectures[column], Jf: uint8(len(tests) + 3)}, unix.SockFilter{Code: load, K: numberOffset})
		filter = append(append(filter, tests...), unix.SockFilter{Code: finish, K: unix.SECCOMP_RET_ALLOW}, refuse)
	}
	return append(filter, refuse)
}

// filterCalls applies to the calling thread, which must have set no_new_privs.
func filterCalls(capabilities uint64) error {
	const wayOut = "the plugin's no_seccomp runs tasks without one"
	columns := columnsByGOARCH[runtime.GOARCH]
	if columns == nil {
		return fmt.Errorf("there is no seccomp filter for %s; %s", runtime.GOARCH, wayOut)
	}
	filter := seccompFilter(columns, capabilities)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without the flag, kernels before 5.16 slow the task down with mitigations that other processes do not get.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("setting the seccomp filter: %w; %s", errno, wayOut)
	}
	return nil
}
