//go:build !amd64

package forkexec

import "golang.org/x/sys/unix"

const canShareMemory = false

func cloneOnStack(_, _, _ uintptr, _ *plan) int { return -int(unix.ENOSYS) }
