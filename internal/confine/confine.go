// Package confine is for the short-lived processes in which an agent evaluates
// users' text. Within the agent, nothing could stop a library's loop, or survive
// a full stack or heap.
package confine

import (
	"runtime/debug"
	"time"
)

// Self has the system end this process once it takes more CPU time or memory.
func Self(cpu time.Duration, memoryBytes int) {
	debug.SetMaxStack(memoryBytes / 8)
	debug.SetMemoryLimit(int64(memoryBytes / 2))
	limitCPU(uint64(cpu.Seconds()))
	limitMemory(memoryBytes)
}
