//go:build !race

#include "textflag.h"

// func cloneOnStack(trap, first, second uintptr, p *plan) (result int)
TEXT ·cloneOnStack(SB), NOSPLIT|NOFRAME, $0-40
	MOVQ trap+0(FP), AX
	MOVQ first+8(FP), DI
	MOVQ second+16(FP), SI
	MOVQ p+24(FP), R12
	XORL DX, DX
	XORL R10, R10
	XORL R8, R8
	SYSCALL
	TESTQ AX, AX
	JEQ  child
	MOVQ AX, result+32(FP)
	RET

child:
	// The stack is now the child's own, with room above for this argument.
	MOVQ R12, 0(SP)
	CALL ·runChild(SB)
	INT  $3
