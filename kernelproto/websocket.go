package kernelproto

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// Framing is a way to put a message in a WebSocket frame. Its value is the WebSocket subprotocol that
// selects it. WebSocket messages are not signed.
type Framing string

const (
	// FramingLegacy is one JSON object in a text frame or, with buffers, a binary frame that starts
	// with a table of big-endian 32-bit offsets.
	FramingLegacy Framing = ""
	// FramingV1 is always a binary frame, which starts with a table of little-endian 64-bit offsets.
	FramingV1 Framing = "v1.kernel.websocket.jupyter.org"
)

// maxParts bounds the parts of one message, buffers included, on every transport.
const maxParts = 1 << 16

// Append appends the frame for m to dst, and reports whether it must be sent as a binary frame.
func (f Framing) Append(dst []byte, channel Channel, m *Message) (frame []byte, isBinary bool) {
	dst = slices.Grow(dst, m.Size()+8*len(m.Buffers)+192)
	switch {
	case f == FramingV1:
		return appendV1(dst, channel, m), true
	case len(m.Buffers) > 0:
		return appendLegacyBinary(dst, channel, m), true
	default:
		return append(appendLegacyFields(dst, channel, m), `,"buffers":[]}`...), false
	}
}

// Parse reads one frame. The message may point into frame, which the caller must not reuse. The frame's
// opcode plays no part, since Jupyter Server's gateway client sends binary frames as text.
func (f Framing) Parse(frame []byte) (Channel, *Message, error) {
	switch {
	case f == FramingV1:
		return parseV1(frame)
	case len(frame) > 0 && frame[0] == 0: // the top byte of a count; never the start of JSON
		return parseLegacyBinary(frame)
	default:
		return parseLegacyJSON(frame, nil)
	}
}

func appendV1(dst []byte, channel Channel, m *Message) []byte {
	jsonParts := m.parts()
	parts := append(append(make([][]byte, 0, 8), []byte(channel)), jsonParts[:]...)
	parts = append(parts, m.Buffers...)
	count := uint64(len(parts)) + 1
	offset := 8 * (count + 1)
	dst = binary.LittleEndian.AppendUint64(dst, count)
	dst = binary.LittleEndian.AppendUint64(dst, offset)
	for _, part := range parts {
		offset += uint64(len(part))
		dst = binary.LittleEndian.AppendUint64(dst, offset)
	}
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return dst
}

// appendLegacyFields leaves the object open.
func appendLegacyFields(dst []byte, channel Channel, m *Message) []byte {
	parts := m.parts()
	dst = jsonio.AppendString(append(dst, `{"channel":`...), string(channel))
	dst = jsonio.AppendString(append(dst, `,"msg_id":`...), m.ID)
	dst = jsonio.AppendString(append(dst, `,"msg_type":`...), string(m.Type))
	for i, name := range [...]string{`,"header":`, `,"parent_header":`, `,"metadata":`, `,"content":`} {
		dst = append(append(dst, name...), parts[i]...)
	}
	return dst
}

func appendLegacyBinary(dst []byte, channel Channel, m *Message) []byte {
	start, count := len(dst), 1+len(m.Buffers)
	dst = append(dst, make([]byte, 4*(count+1))...)
	put := func(slot, value int) { binary.BigEndian.PutUint32(dst[start+4*slot:], uint32(value)) }
	put(0, count)
	put(1, len(dst)-start)
	dst = append(appendLegacyFields(dst, channel, m), '}')
	for i, buffer := range m.Buffers {
		put(2+i, len(dst)-start)
		dst = append(dst, buffer...)
	}
	return dst
}

func parseV1(frame []byte) (Channel, *Message, error) {
	parts, err := splitAtOffsets(frame, 8, binary.LittleEndian.Uint64)
	if err != nil {
		return "", nil, err
	}
	// The last offset is the frame's length, so what follows it is not a part.
	parts, rest := parts[:len(parts)-1], parts[len(parts)-1]
	if len(parts) == 0 || len(rest) > 0 {
		return "", nil, errors.New("the frame's offsets do not run from a channel name to its end")
	}
	return parseOnChannel(Channel(parts[0]), parts[1:])
}

func parseLegacyBinary(frame []byte) (Channel, *Message, error) {
	parts, err := splitAtOffsets(frame, 4, func(b []byte) uint64 { return uint64(binary.BigEndian.Uint32(b)) })
	if err != nil {
		return "", nil, err
	}
	return parseLegacyJSON(parts[0], parts[1:])
}

func parseLegacyJSON(text []byte, buffers [][]byte) (Channel, *Message, error) {
	var fields struct {
		Channel  Channel        `json:"channel"`
		Header   jsontext.Value `json:"header"`
		Parent   jsontext.Value `json:"parent_header"`
		Metadata jsontext.Value `json:"metadata"`
		Content  jsontext.Value `json:"content"`
	}
	// A browser writes half of a surrogate pair as it finds it in a cell.
	if err := jsonv2.Unmarshal(text, &fields, jsontext.AllowInvalidUTF8(true)); err != nil {
		return "", nil, fmt.Errorf("the frame is not a JSON message: %w", err)
	}
	if fields.Channel == "" {
		fields.Channel = Shell
	}
	parts := [][]byte{orEmpty(fields.Header), fields.Parent, fields.Metadata, fields.Content}
	return parseOnChannel(fields.Channel, append(parts, buffers...))
}

func parseOnChannel(channel Channel, parts [][]byte) (Channel, *Message, error) {
	if channel != Shell && channel != Control && channel != Stdin && channel != IOPub {
		return "", nil, fmt.Errorf("unknown channel %.40q: use shell, control or stdin", channel)
	}
	m, err := parseParts(parts)
	if err != nil {
		return "", nil, err
	}
	return channel, m, nil
}

// splitAtOffsets cuts a frame that starts with a count and that many offsets, each of width bytes.
// It returns at least one part; the last runs to the end of the frame.
func splitAtOffsets(frame []byte, width uint64, read func([]byte) uint64) ([][]byte, error) {
	size := uint64(len(frame))
	if size < width {
		return nil, fmt.Errorf("the frame has only %d bytes", size)
	}
	count := read(frame)
	if count == 0 || count > maxParts {
		return nil, fmt.Errorf("the frame declares %d parts; it must have 1 to %d", count, maxParts)
	}
	tableEnd := width * (count + 1)
	if tableEnd > size {
		return nil, fmt.Errorf("the frame declares %d parts but has only %d bytes", count, size)
	}
	parts, end := make([][]byte, count), size
	for i := count; i > 0; i-- {
		start := read(frame[width*i:])
		if start < tableEnd || start > end {
			return nil, fmt.Errorf("offset %d of the frame is %d, outside %d to %d", i, start, tableEnd, end)
		}
		parts[i-1], end = frame[start:end:end], start
	}
	return parts, nil
}
