#include "textflag.h"

// The signal handler, and the code that returns from it. Neither uses the stack.
TEXT drop<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·capabilityHeader(SB), R0
	MOVD $·noCapabilities(SB), R1
	MOVD $91, R8 // capset
	SVC
	RET

TEXT restore<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $139, R8 // rt_sigreturn
	SVC
	RET

// func dropHandler() (handler, restorer uintptr)
TEXT ·dropHandler(SB), NOSPLIT, $0-16
	MOVD $drop<>(SB), R0
	MOVD R0, handler+0(FP)
	MOVD $restore<>(SB), R0
	MOVD R0, restorer+8(FP)
	RET
