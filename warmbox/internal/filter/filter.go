// Package filter assembles the seccomp programs of a box.
package filter

import (
	"encoding/binary"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	allow   = unix.SECCOMP_RET_ALLOW
	kill    = unix.SECCOMP_RET_KILL_PROCESS
	missing = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	askHost = unix.SECCOMP_RET_USER_NOTIF
	refuse  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)

	// Offsets in struct seccomp_data.
	numberAt, archAt, argumentsAt = 0, 4, 16

	x32Bit     = 0x40000000
	namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
)

// argument names one argument of one call.
type argument struct{ call, index uint32 }

// Builtin returns the built-in engine's program. A call that is not listed fails with ENOSYS, so a
// library that probes for it falls back, and one for a new namespace fails with EPERM, as in Docker.
// An attempt to get out kills the process with SIGSYS.
// asRoot says that the box's files belong to root, under whatever name.
func Builtin(asRoot bool) []byte { return assemble(builtin(asRoot)) }

// GateMark is the third argument, which the kernel ignores, of a setns that is meant for package gate.
const GateMark = 0x6b65726e

// Gated is Builtin, but leaves a setns with GateMark to the host.
func Gated(asRoot bool) []byte {
	marked := argument{unix.SYS_SETNS, 2}.check(askHost, bpf.JumpIf{Cond: bpf.JumpEqual, Val: GateMark, SkipFalse: 1})
	return assemble(slices.Insert(builtin(asRoot), len(checkArch()), marked...))
}

func builtin(asRoot bool) []bpf.Instruction {
	program := slices.Concat(
		checkArch(),
		argument{unix.SYS_CLONE, 0}.whenAny(namespaces, refuse),
		// Other families reach rarely used kernel code, and vsock ignores network namespaces.
		argument{unix.SYS_SOCKET, 0}.unlessOneOf(unix.SECCOMP_RET_ERRNO|uint32(unix.EAFNOSUPPORT),
			unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
		noFirewall(),
	)
	if asRoot {
		program = slices.Concat(program, noSetuid(), noFileCapabilities())
	}
	return append(program, search(spans())...)
}

// noFirewall keeps a box from the kernel's packet filters. Linux gives a box the capabilities for them
// in the networks of its forks, whose namespaces are nested in its own.
func noFirewall() []bpf.Instruction {
	const replaceIP, replaceARP, replaceBridge = 64, 96, 128 // each replaces a table of rules
	return slices.Concat(
		argument{unix.SYS_SOCKET, 0}.whenBoth(unix.AF_NETLINK, 2, refuse, unix.NETLINK_NETFILTER, unix.NETLINK_XFRM),
		argument{unix.SYS_SETSOCKOPT, 1}.whenBoth(unix.SOL_IP, 2, refuse, replaceIP, replaceARP, replaceBridge),
		argument{unix.SYS_SETSOCKOPT, 1}.whenBoth(unix.SOL_IPV6, 2, refuse, replaceIP),
	)
}

// noFileCapabilities keeps a process that joins another box, and has capabilities there for a moment,
// from giving a file of root's some on the host. A filter cannot read an attribute's name, so it goes by
// the size of the value that this would take.
func noFileCapabilities() (program []bpf.Instruction) {
	const withRootID = 24
	for _, call := range []uint32{unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR} {
		program = append(program, argument{call, 3}.check(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOTSUP),
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: withRootID, SkipFalse: 1})...)
	}
	return program
}

// checkArch kills calls of another architecture, whose numbers mean other things. It leaves the
// call's number loaded, as every later step does.
func checkArch() []bpf.Instruction {
	return []bpf.Instruction{
		load(archAt),
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: auditArch, SkipTrue: 3},
		load(numberAt),
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: ^uint32(0), SkipTrue: 2}, // a call that a tracer cancelled
		bpf.JumpIf{Cond: bpf.JumpLessThan, Val: x32Bit, SkipTrue: 1},
		bpf.RetConstant{Val: kill},
	}
}

// noSetuid keeps a box whose files belong to root from leaving a set-user-ID or set-group-ID program
// on the host. A filter cannot tell a folder from a file, so it leaves each such chmod to package foldermode.
func noSetuid() []bpf.Instruction {
	const setID = unix.S_ISUID | unix.S_ISGID
	program := []bpf.Instruction{ // openat2 keeps its mode where a filter cannot look
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.SYS_OPENAT2, SkipFalse: 1},
		bpf.RetConstant{Val: missing},
	}
	for _, mode := range append(createCallsHere(), argument{unix.SYS_MKNODAT, 2}) {
		program = append(program, mode.whenAny(setID, refuse)...)
	}
	for _, mode := range append(chmodCallsHere(), argument{unix.SYS_FCHMOD, 1}, argument{unix.SYS_FCHMODAT, 2}, argument{unix.SYS_FCHMODAT2, 2}) {
		program = append(program, mode.whenAny(setID, askHost)...)
	}
	for _, flags := range append(openCallsHere(), argument{unix.SYS_OPENAT, 2}) {
		program = append(program, flags.check(refuse, // the mode follows the flags, and counts only for a new file
			bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY, SkipFalse: 3},
			load(argumentsAt+8*(flags.index+1)),
			bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: setID, SkipFalse: 1})...)
	}
	return program
}

func (a argument) whenAny(bits, action uint32) []bpf.Instruction {
	return a.check(action, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: bits, SkipFalse: 1})
}

// whenBoth returns action if a has value, and the argument at index other is one of values.
func (a argument) whenBoth(value, other, action uint32, values ...uint32) []bpf.Instruction {
	tests := []bpf.Instruction{
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(values) + 3)},
		load(argumentsAt + 8*other),
	}
	for i, value := range values {
		tests = append(tests, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return a.check(action, append(tests, bpf.Jump{Skip: 1})...)
}

func (a argument) unlessOneOf(action uint32, values ...uint32) []bpf.Instruction {
	var tests []bpf.Instruction
	for i, value := range values {
		tests = append(tests, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return a.check(action, tests...)
}

// check returns action unless one of tests, which see the argument's low half, jumps over it.
func (a argument) check(action uint32, tests ...bpf.Instruction) []bpf.Instruction {
	return slices.Concat(
		[]bpf.Instruction{
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: a.call, SkipFalse: uint8(len(tests) + 3)},
			load(argumentsAt + 8*a.index),
		},
		tests,
		[]bpf.Instruction{bpf.RetConstant{Val: action}, load(numberAt)},
	)
}

// span gives one action to the calls from first up to the next span.
type span struct{ first, action uint32 }

func spans() []span {
	actions := slices.Repeat([]uint32{missing}, 1024)
	for _, call := range append(allowed(), allowedHere()...) {
		actions[call] = allow
	}
	for _, call := range refused() {
		actions[call] = refuse
	}
	for _, call := range fatal() {
		actions[call] = kill
	}
	var all []span
	for call, action := range actions {
		if call == 0 || action != actions[call-1] {
			all = append(all, span{uint32(call), action})
		}
	}
	return all
}

// search is a binary search. The kernel runs a new program once for every call number, so a list
// of single calls would slow each start.
func search(all []span) []bpf.Instruction {
	if len(all) == 1 {
		return []bpf.Instruction{bpf.RetConstant{Val: all[0].action}}
	}
	middle := len(all) / 2
	below := search(all[:middle])
	branch := bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: all[middle].first, SkipTrue: uint8(len(below))}
	return slices.Concat([]bpf.Instruction{branch}, below, search(all[middle:]))
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

func assemble(program []bpf.Instruction) []byte {
	raw, err := bpf.Assemble(program)
	if err != nil {
		panic(err) // the programs are fixed, and tested
	}
	var encoded []byte
	for _, op := range raw {
		encoded = append(binary.NativeEndian.AppendUint16(encoded, op.Op), op.Jt, op.Jf)
		encoded = binary.NativeEndian.AppendUint32(encoded, op.K)
	}
	return encoded
}
