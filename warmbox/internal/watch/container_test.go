package watch

import (
	"testing"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

const stat = "anon 300\nfile 650\nshmem 50\ninactive_file 400\nactive_file 200\nslab_reclaimable 30\nslab 70\n"

func TestTheContainerIsTheLowestLimitAbove(t *testing.T) {
	top := t.TempDir()
	for dir, limit := range map[string]string{"": "9000", "/pod": "2000", "/pod/own": "max"} {
		boxtest.PutFile(t, top+dir+"/memory.max", limit+"\n")
	}
	if _, err := openContainer(top+"/pod/own", top); err == nil {
		t.Error("a limit whose use cannot be read was taken for none")
	}
	boxtest.PutFile(t, top+"/pod/memory.current", "1020\n")
	boxtest.PutFile(t, top+"/pod/memory.stat", stat)
	c := boxtest.Must(openContainer(top+"/pod/own", top))
	defer c.Close()
	if level := c.Level(); level != (Level{Limit: 2000, Used: 390}) {
		t.Errorf("%+v", level)
	}
	boxtest.PutFile(t, top+"/pod/memory.max", "max\n")
	if c.Level().Full(1 << 40) {
		t.Error("a limit that was lifted still counts")
	}
	for _, dir := range []string{"", top + "/pod/own"} {
		if c, err := openContainer(dir, top+"/pod"); c != nil || err != nil {
			t.Errorf("%q has no limit, but gave %v, %v", dir, c, err)
		}
	}
}

func TestNewBoxesAreRefusedBeforeAnyIsEnded(t *testing.T) {
	for limit, want := range map[int64][2]int64{64: {32, 48}, 200: {136, 168}, 10_000: {8000, 9000}} {
		at := func(used int64) Level { return Level{Limit: limit << 20, Used: used << 20} }
		if full := want[0]; at(full).Full(0) || !at(full).Full(1) || at(want[1]).margin() != 0 {
			t.Errorf("of %d MiB, %d should be full, and %d end a box", limit, full, want[1])
		}
	}
}

func FuzzReclaimable(f *testing.F) {
	f.Add(stat)
	f.Fuzz(func(t *testing.T, text string) {
		if reclaimable([]byte(text+"\nanon 5\nshmem 7\n")) != reclaimable([]byte(text)) {
			t.Error("memory that cannot be taken back was counted")
		}
	})
}
