#include "textflag.h"

// The signal handler, and the code that returns from it. Neither uses the stack.
TEXT drop<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·capabilityHeader(SB), DI
	LEAQ ·noCapabilities(SB), SI
	MOVQ $126, AX // capset
	SYSCALL
	RET

TEXT restore<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ $15, AX // rt_sigreturn
	SYSCALL
	RET

// func dropHandler() (handler, restorer uintptr)
TEXT ·dropHandler(SB), NOSPLIT, $0-16
	LEAQ drop<>(SB), AX
	MOVQ AX, handler+0(FP)
	LEAQ restore<>(SB), AX
	MOVQ AX, restorer+8(FP)
	RET
