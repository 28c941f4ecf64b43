package watch

import "testing"

const anonymousMap = "7f0000000000-7f0000200000 rw-s 00001000 00:01 2049     /dev/zero (deleted)\n"

func TestOnlyMapsOfFilesWithNoNameAreRead(t *testing.T) {
	want := mapping{path: "/dev/zero", inode: 2049, start: 0x7f0000000000, length: 2 << 20, offset: 4096}
	if got, ok := parseMapping([]byte(anonymousMap)); !ok || got != want {
		t.Errorf("%+v", got)
	}
	for _, line := range []string{"1000-2000 r--s 00000000 00:1a 7   /dev/shm/rows\n", "Pss:   4 kB\n", "x-y a b c d e (deleted)"} {
		if got, ok := parseMapping([]byte(line)); ok {
			t.Errorf("%q gave %+v", line, got)
		}
	}
}

func FuzzParseMapping(f *testing.F) {
	f.Add([]byte(anonymousMap))
	f.Fuzz(func(t *testing.T, line []byte) {
		if m, ok := parseMapping(line); ok && (m.length <= 0 || m.start < 0 || m.offset+m.length < 0) {
			t.Errorf("%+v", m)
		}
	})
}
