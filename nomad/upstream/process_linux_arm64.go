package upstream

import "golang.org/x/sys/unix"

func firstArgument(registers *unix.PtraceRegs) *uint64 { return &registers.Regs[0] }
