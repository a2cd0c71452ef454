package confine

import (
	"syscall"

	"github.com/prometheus/procfs"
)

// OwnBinary returns a path to the running binary that stays valid after an upgrade replaces the file.
func OwnBinary() (string, error) { return "/proc/self/exe", nil }

func limitCPU(seconds uint64) {
	// This fails only if a lower limit is already set.
	_ = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: seconds, Max: seconds})
}

// limitMemory lets the address space grow by so many bytes. Unlike a watchdog,
// that also stops a single huge allocation.
func limitMemory(bytes int) {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	statm, err := self.Statm()
	if err != nil {
		return
	}
	limit := statm.SizeBytes() + uint64(bytes)
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}) // as in limitCPU
}
