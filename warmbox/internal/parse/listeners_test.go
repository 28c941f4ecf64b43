package parse

import (
	"fmt"
	"strings"
	"testing"
)

const tcpTable = `  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:0BB8 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000        0 11 1 0 100 0 0 10 0
   1: 0100007F:0BB8 0100007F:9C40 01 00000000:00000000 00:00000000 00000000  1000        0 12 1 0 20 4 30 10 -1
   0: 00000000000000000000000001000000:0050 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 13 1
`

func TestOnlyListenersAreRead(t *testing.T) {
	if got, want := fmt.Sprint(Listeners(tcpTable)), "[{127.0.0.1:3000 11} {[::1]:80 13}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzListeners(f *testing.F) {
	f.Add(tcpTable)
	f.Fuzz(func(t *testing.T, table string) {
		all := Listeners(table)
		for _, l := range all {
			if !l.At.IsValid() || len(all) > strings.Count(table, "0A") {
				t.Fatalf("got %v", all)
			}
		}
	})
}
