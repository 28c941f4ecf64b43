package parse

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
)

// Listener is a TCP socket that listens.
type Listener struct {
	At    netip.AddrPort
	Inode uint64
}

// Listeners reads the lines of /proc/net/tcp and tcp6.
func Listeners(table string) (all []Listener) {
	const listening = "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 10 || fields[3] != listening {
			continue
		}
		host, portText, _ := strings.Cut(fields[1], ":")
		words, _ := hex.DecodeString(host)
		for i := 0; i+4 <= len(words); i += 4 { // each is printed as a number of the machine's own
			binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
		}
		address, ok := netip.AddrFromSlice(words)
		port, portErr := strconv.ParseUint(portText, 16, 16)
		inode, inodeErr := strconv.ParseUint(fields[9], 10, 64)
		if ok && portErr == nil && inodeErr == nil {
			all = append(all, Listener{netip.AddrPortFrom(address, uint16(port)), inode})
		}
	}
	return all
}
