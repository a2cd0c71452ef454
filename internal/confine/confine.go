// Package confine limits the CPU time and memory of the child processes in which
// an agent evaluates job files and templates. Inside the agent itself, an endless
// loop in a library could not be stopped, and a full stack or heap would be fatal.
package confine

import (
	"runtime/debug"
	"time"
)

// Self makes the kernel end this process once it exceeds either limit.
func Self(cpu time.Duration, memoryBytes int) {
	debug.SetMaxStack(memoryBytes / 8)
	debug.SetMemoryLimit(int64(memoryBytes / 2))
	limitCPU(uint64(cpu.Seconds()))
	limitMemory(memoryBytes)
}
