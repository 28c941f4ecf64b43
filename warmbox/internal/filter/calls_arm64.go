package filter

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

func allowedHere() []uint32 { return nil }

func createCallsHere() []argument { return nil }

func chmodCallsHere() []argument { return nil }

func openCallsHere() []argument { return nil }
