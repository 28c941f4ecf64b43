package gateway

import (
	"context"
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// ownAddress returns the netlink request that adds an address to the loopback interface.
func ownAddress(address netip.Addr) []byte {
	return netlinkRequest(unix.RTM_NEWADDR, unix.IfAddrmsg{
		Family: familyOf(address), Prefixlen: uint8(address.BitLen()), Flags: unix.IFA_F_NODAD,
		Scope: unix.RT_SCOPE_HOST, Index: loopbackIndex,
	}, attribute(unix.IFA_LOCAL, address.AsSlice()))
}

// localRoute returns the netlink request that delivers an address's packets inside the box.
// Unlike a new IPv6 address, a route works at once.
func localRoute(address netip.Addr) []byte {
	return netlinkRequest(unix.RTM_NEWROUTE, unix.RtMsg{
		Family: familyOf(address), Dst_len: uint8(address.BitLen()), Table: unix.RT_TABLE_LOCAL,
		Protocol: unix.RTPROT_STATIC, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL,
	}, attribute(unix.RTA_DST, address.AsSlice()), attribute(unix.RTA_OIF, binary.NativeEndian.AppendUint32(nil, loopbackIndex)))
}

func familyOf(address netip.Addr) uint8 {
	if address.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// attribute takes a value whose length is a multiple of four.
func attribute(kind uint16, value []byte) []byte {
	header, _ := binary.Append(nil, binary.NativeEndian, unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: kind})
	return append(header, value...)
}

func netlinkRequest(kind uint16, body any, attributes ...[]byte) []byte {
	header := unix.NlMsghdr{Type: kind, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | unix.NLM_F_CREATE | unix.NLM_F_EXCL}
	message, _ := binary.Append(nil, binary.NativeEndian, header)
	message, _ = binary.Append(message, binary.NativeEndian, body)
	for _, a := range attributes {
		message = append(message, a...)
	}
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	return message
}

// configure sends one request to the box's network. What is there already is no error.
func (s *sockets) configure(ctx context.Context, request []byte) error {
	fd, err := s.take(ctx, routing)
	if err != nil {
		return err
	}
	s.unused[routing] = append(s.unused[routing], fd) // it can be used again
	// Connected to the kernel, the socket takes no message from a process.
	if err := unix.Connect(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	if _, err := unix.Write(fd, request); err != nil {
		return err
	}
	// The kernel has answered by the time the write returns.
	answer := make([]byte, 1024)
	if _, err := unix.Read(fd, answer); err != nil {
		return err
	}
	if errno := unix.Errno(-int32(binary.NativeEndian.Uint32(answer[unix.SizeofNlMsghdr:]))); errno != 0 && errno != unix.EEXIST {
		return errno
	}
	return nil
}
