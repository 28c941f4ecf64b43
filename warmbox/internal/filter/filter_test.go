package filter

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// machine returns a function that runs an encoded program on one call.
func machine(t *testing.T, encoded []byte) func(arch, call uint32, args ...uint32) uint32 {
	var program []bpf.Instruction
	for op := range slices.Chunk(encoded, 8) {
		raw := bpf.RawInstruction{Op: binary.NativeEndian.Uint16(op), Jt: op[2], Jf: op[3], K: binary.NativeEndian.Uint32(op[4:])}
		program = append(program, raw.Disassemble())
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	return func(arch, call uint32, args ...uint32) uint32 {
		data := make([]byte, 64) // this machine loads words as a network does
		binary.BigEndian.PutUint32(data[numberAt:], call)
		binary.BigEndian.PutUint32(data[archAt:], arch)
		for i, arg := range args {
			binary.BigEndian.PutUint32(data[argumentsAt+8*i:], arg)
		}
		action, err := vm.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(action)
	}
}

func TestEveryCallGetsItsListedAction(t *testing.T) {
	run := machine(t, Builtin(false))
	for call := range uint32(2000) {
		want := missing
		if slices.Contains(append(allowed(), allowedHere()...), call) {
			want = allow
		} else if slices.Contains(refused(), call) {
			want = refuse
		} else if slices.Contains(fatal(), call) {
			want = kill
		}
		if got := run(auditArch, call, unix.AF_UNIX); got != want {
			t.Errorf("call %d: got %#x, want %#x", call, got, want)
		}
		if run(unix.AUDIT_ARCH_I386, call) != kill || run(unix.AUDIT_ARCH_ARM, call) != kill || run(auditArch, call|x32Bit) != kill {
			t.Errorf("call %d passes under another architecture", call)
		}
	}
}

func TestArgumentsThatAreChecked(t *testing.T) {
	run := machine(t, Builtin(true))
	for _, c := range []struct {
		call uint32
		args []uint32
		want uint32
	}{
		{unix.SYS_CLONE, []uint32{unix.CLONE_VM | unix.CLONE_THREAD}, allow},
		{unix.SYS_CLONE, []uint32{unix.CLONE_NEWNET}, refuse},
		{unix.SYS_SOCKET, []uint32{unix.AF_NETLINK}, allow},
		{unix.SYS_SOCKET, []uint32{unix.AF_VSOCK}, unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{unix.SYS_FCHMODAT, []uint32{0, 0, 0o1755}, allow},
		{unix.SYS_FCHMODAT, []uint32{0, 0, 0o2755}, askHost},
		{unix.SYS_FCHMODAT, []uint32{0, 0, 0o4755}, askHost},
		{unix.SYS_OPENAT, []uint32{0, 0, unix.O_CREAT, 0o4755}, refuse},
		{unix.SYS_OPENAT, []uint32{0, 0, unix.O_RDONLY, 0o4755}, allow}, // the mode is unused, and may be anything
		{unix.SYS_OPENAT2, nil, missing},
	} {
		if got := run(auditArch, c.call, c.args...); got != c.want {
			t.Errorf("call %d%v: got %#x, want %#x", c.call, c.args, got, c.want)
		}
	}
}
