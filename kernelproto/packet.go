package kernelproto

import "encoding/binary"

// The flags in the first byte of a ZMTP frame.
const (
	flagMore    = 1
	flagLong    = 2
	flagCommand = 4
)

// copyLimit is the largest frame that is copied into a packet. A larger one is written from where it lies.
const copyLimit = 32 << 10

// packet is a run of ZMTP frames ready to write. zmq4's SendMsg would encode them again for each
// subscriber, and write each frame by itself. A packet is not changed once a peer has been given it.
type packet struct {
	chunks [][]byte // what precedes tail; nil unless a frame is above copyLimit
	tail   []byte
}

// newPacket returns an empty packet with room for messages.
func newPacket(messages ...*Message) packet {
	const framing = 160 // a topic, the delimiter, a signature and the frames' headers
	room := 0
	for _, m := range messages {
		room += framing + min(m.Size(), 2*copyLimit)
	}
	return packet{tail: make([]byte, 0, room)}
}

// addMessage adds frames as the end of a message.
func (p *packet) addMessage(frames [][]byte) {
	last := len(frames) - 1
	for _, frame := range frames[:last] {
		p.add(flagMore, frame)
	}
	p.add(0, frames[last])
}

func (p *packet) add(flags byte, frame []byte) {
	if len(frame) <= copyLimit {
		p.addCopy(flags, frame)
		return
	}
	p.addHeader(flags, len(frame))
	p.chunks = append(p.chunks, p.tail, frame)
	p.tail = p.tail[len(p.tail):]
}

func (p *packet) addCopy(flags byte, frame []byte) {
	p.addHeader(flags, len(frame))
	p.tail = append(p.tail, frame...)
}

func (p *packet) addHeader(flags byte, size int) {
	if size <= 255 {
		p.tail = append(p.tail, flags, byte(size))
		return
	}
	p.tail = binary.BigEndian.AppendUint64(append(p.tail, flags|flagLong), uint64(size))
}
