package confine

import (
	"fmt"
	"os"
	"syscall"
)

// OwnBinary is the agent's even after an upgrade has replaced the file.
func OwnBinary() (string, error) { return "/proc/self/exe", nil }

func limitCPU(seconds uint64) {
	// A limit is refused only if a lower one holds already.
	_ = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: seconds, Max: seconds})
}

// limitMemory lets the address space grow by so many bytes. Unlike a watchdog,
// that also stops a single huge allocation.
func limitMemory(bytes int) {
	var pages int
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &pages); err == nil {
		most := uint64(pages*os.Getpagesize() + bytes)
		// A limit is refused only if a lower one holds already.
		_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: most, Max: most})
	}
}
