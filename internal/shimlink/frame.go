// Package shimlink is the host's end of the shim protocol (shim/PROTOCOL.md): it frames
// requests, bounds what comes back, and merges frames and text into the order they happened.
package shimlink

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Type says what a frame means.
type Type uint16

// Frames that the host sends.
const (
	Start Type = iota + 1
	Execute
	Interrupt
	InputReply
	Complete
	Inspect
	IsComplete
	History
	CommIn
	Checkpoint
	Resume
	Shutdown
	Debug
	ToolReply
	Fork
)

// Frames that a shim sends.
const (
	Hello Type = iota + 32
	Done
	Fence
	Result
	Display
	Clear
	Error
	Input
	CommOut
	Frozen
	Tool
)

// MaxFrame is the most bytes that a frame may hold after its header.
const MaxFrame = 256 << 20

const headerSize = 16

// Frame is one message. Parts[0] is a JSON object that this package does not read.
type Frame struct {
	Type  Type
	ID    uint32
	Fence uint32
	// Parts is nil for a result or display that was skipped because of its size.
	Parts [][]byte
}

// Size returns how many bytes follow the frame's header.
func (f Frame) Size() int {
	size := 4 * len(f.Parts)
	for _, part := range f.Parts {
		size += len(part)
	}
	return size
}

// Encode returns the frame's bytes.
func (f Frame) Encode() []byte {
	length, le := f.Size(), binary.LittleEndian
	b := make([]byte, 0, headerSize+length)
	b = le.AppendUint32(le.AppendUint32(le.AppendUint32(b, uint32(length)), f.ID), f.Fence)
	b = le.AppendUint16(le.AppendUint16(b, uint16(f.Type)), uint16(len(f.Parts)))
	for _, part := range f.Parts {
		b = le.AppendUint32(b, uint32(len(part)))
	}
	for _, part := range f.Parts {
		b = append(b, part...)
	}
	return b
}

// decoder turns a shim's bytes, cut anywhere, into frames.
type decoder struct {
	maxDisplay int // larger results and displays are skipped, and never held in memory

	header []byte
	frame  Frame
	parts  int
	body   []byte // nil while skipping
	left   int    // bytes still due for the present frame
}

// feed appends to frames each one that data completes. After an error the stream cannot be read on.
func (d *decoder) feed(frames []Frame, data []byte) ([]Frame, error) {
	for len(data) > 0 {
		if d.left == 0 {
			n := min(headerSize-len(d.header), len(data))
			d.header, data = append(d.header, data[:n]...), data[n:]
			if len(d.header) < headerSize {
				break
			}
			if err := d.begin(); err != nil {
				return frames, err
			}
		}
		n := min(d.left, len(data))
		if d.body != nil {
			d.body = append(d.body, data[:n]...)
		}
		d.left, data = d.left-n, data[n:]
		if d.left > 0 {
			break
		}
		if err := d.split(); err != nil {
			return frames, err
		}
		frames = append(frames, d.frame)
		d.frame, d.body = Frame{}, nil
	}
	return frames, nil
}

func (d *decoder) begin() error {
	le, h := binary.LittleEndian, d.header
	d.header = h[:0]
	d.left, d.parts = int(le.Uint32(h)), int(le.Uint16(h[14:]))
	d.frame = Frame{ID: le.Uint32(h[4:]), Fence: le.Uint32(h[8:]), Type: Type(le.Uint16(h[12:]))}
	switch kind := d.frame.Type; {
	case kind < Hello || kind > Tool:
		return fmt.Errorf("a frame of unknown type %d", kind)
	case d.parts == 0 || d.left < 4*d.parts:
		return fmt.Errorf("a frame of %d bytes in %d parts", d.left, d.parts)
	case (kind == Result || kind == Display) && d.left > min(d.maxDisplay, MaxFrame):
		return nil
	case d.left > MaxFrame:
		return fmt.Errorf("a frame of %d bytes, where the limit is %d", d.left, MaxFrame)
	}
	d.body = make([]byte, 0, d.left)
	return nil
}

var errPartSizes = errors.New("a frame whose parts do not add up to its length")

func (d *decoder) split() error {
	if d.body == nil {
		return nil
	}
	sizes, rest := d.body[:4*d.parts], d.body[4*d.parts:]
	d.frame.Parts = make([][]byte, d.parts)
	for i := range d.frame.Parts {
		size := int(binary.LittleEndian.Uint32(sizes[4*i:]))
		if size > len(rest) {
			return errPartSizes
		}
		d.frame.Parts[i], rest = rest[:size:size], rest[size:]
	}
	if len(rest) > 0 {
		return errPartSizes
	}
	return nil
}
