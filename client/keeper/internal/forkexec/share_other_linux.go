//go:build !amd64 || race

package forkexec

import "golang.org/x/sys/unix"

// The race detector instruments the call from assembly, and crashes on a stack that it does not know.
const canShareMemory = false

func cloneOnStack(_, _, _ uintptr, _ *plan) int { return -int(unix.ENOSYS) }
