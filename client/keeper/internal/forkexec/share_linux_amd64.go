//go:build !race

package forkexec

const canShareMemory = true

// cloneOnStack makes the system call clone or clone3, whose arguments name a
// stack, and there calls runChild. The result is a PID or a negated error number.
func cloneOnStack(trap, first, second uintptr, p *plan) (result int)
