package jail

import (
	"runtime"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"
)

// verdict runs a filter as the kernel would.
func verdict(filter []unix.SockFilter, arch, number uint32) uint32 {
	var loaded uint32
	for at := 0; ; at++ {
		switch step := filter[at]; {
		case step.Code == unix.BPF_RET:
			return step.K
		case step.Code == unix.BPF_LD|unix.BPF_W|unix.BPF_ABS:
			loaded = map[uint32]uint32{0: number, 4: arch}[step.K]
		case loaded == step.K || loaded > step.K && step.Code == unix.BPF_JMP|unix.BPF_JGE:
			at += int(step.Jt)
		default:
			at += int(step.Jf)
		}
	}
}

func TestFilterOfEachArchitecture(t *testing.T) {
	for _, columns := range columnsByGOARCH {
		for _, capabilities := range []uint64{0, sysAdmin, ^uint64(0)} {
			filter := seccompFilter(columns, capabilities)
			for _, column := range columns {
				denied := map[uint32]bool{}
				for _, call := range deniedCalls {
					denied[call.numbers[column]] = call.numbers[column] != 0 && call.unless&capabilities == 0
				}
				for number := range uint32(500) {
					must.Eq(t, !denied[number], verdict(filter, architectures[column], number) == unix.SECCOMP_RET_ALLOW)
				}
				must.NotEq(t, unix.SECCOMP_RET_ALLOW, verdict(filter, architectures[column], 1<<30))
			}
			must.NotEq(t, unix.SECCOMP_RET_ALLOW, verdict(filter, unix.AUDIT_ARCH_MIPS, 1))
		}
	}
}

func TestColumnOfThisArchitecture(t *testing.T) {
	column, known := map[string]int{"amd64": 0, "386": 1, "arm64": 2, "arm": 3}[runtime.GOARCH]
	if !known {
		t.Skip("there is no filter for " + runtime.GOARCH)
	}
	numbers := map[string]uint32{}
	for _, call := range deniedCalls {
		numbers[call.name] = call.numbers[column]
	}
	for name, wanted := range map[string]uint32{"open_by_handle_at": unix.SYS_OPEN_BY_HANDLE_AT, "mount": unix.SYS_MOUNT, "bpf": unix.SYS_BPF} {
		must.Eq(t, wanted, numbers[name])
	}
}
