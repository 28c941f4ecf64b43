package channels

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// maxTornadoMessage is Tornado's limit of 10 MiB, less room for the framing.
const maxTornadoMessage = 10<<20 - 4096

const (
	// ipymplPicture is the content of the message that carries a picture for "%matplotlib widget".
	ipymplPicture  = `{"type": "binary"}`
	buffersLeftOut = "a widget's binary data was left out, as Jupyter's gateway client takes none, so the widget may be blank; " +
		"use display() for pictures, or a kernel from `kern-kernel install`"
)

// isTornado spots Jupyter Server's gateway client. One binary frame ends its reader for good, and one
// message over its limit makes it reconnect, only to be sent that message again.
func isTornado(userAgent string, framing kernelproto.Framing) bool {
	return framing == kernelproto.FramingLegacy && strings.HasPrefix(userAgent, "Tornado/")
}

// appendPicture appends a text frame for ipympl's picture, with the buffer as an array of numbers.
// Its front end takes that too, where ipywidgets' own does not.
func appendPicture(dst []byte, e entry) (frame []byte, ok bool) {
	var content struct {
		Data struct {
			Method  string `json:"method"`
			Content struct {
				Data string `json:"data"`
			} `json:"content"`
		} `json:"data"`
	}
	m := *e.message
	if len(m.Buffers) != 1 || m.Size() > maxTornadoMessage || json.Unmarshal(m.Content, &content) != nil ||
		content.Data.Method != "custom" || content.Data.Content.Data != ipymplPicture {
		return dst, false
	}
	picture := m.Buffers[0]
	m.Buffers = nil
	frame, _ = kernelproto.FramingLegacy.Append(dst, e.channel, &m)
	frame = append(bytes.TrimSuffix(frame, []byte("]}")), '[')
	for _, value := range picture {
		frame = append(strconv.AppendUint(frame, uint64(value), 10), ',')
	}
	frame = append(bytes.TrimSuffix(frame, []byte(",")), "]]}"...)
	return frame, len(frame) <= maxTornadoMessage
}

// framesForTornado returns the text frames that stand for a message. A note goes first if its buffers
// are left out, once for each request.
func (s *socket) framesForTornado(dst []byte, e entry) (note, frame []byte) {
	session, m := s.mailbox.hub.session, e.message
	if len(m.Buffers) > 0 {
		if frame, ok := appendPicture(dst, e); ok {
			return nil, frame
		}
		if !bytes.Equal(s.toldOfBuffers, m.Parent) {
			s.toldOfBuffers = m.Parent
			note, _ = s.framing.Append(nil, kernelproto.IOPub, notice(session, m.Parent, buffersLeftOut))
		}
	}
	frame, _ = s.framing.Append(dst, e.channel, fitForTornado(session, m))
	return note, frame
}

// fitForTornado returns m, or what stands in for it: it has no buffers, and is within the limit.
// Streams need no splitting, as the kernel sends them in small pieces.
func fitForTornado(session *kernelproto.Session, m *kernelproto.Message) *kernelproto.Message {
	if len(m.Buffers) == 0 && m.Size() <= maxTornadoMessage {
		return m
	}
	fitted := *m
	fitted.Buffers = nil
	if fitted.Size() <= maxTornadoMessage {
		return &fitted
	}
	text := fmt.Sprintf("a message of %s (%s) was left out, as Jupyter's gateway client takes at most 10 MiB; write it to a file instead",
		units.FormatSize(int64(fitted.Size())), m.Type)

	var old struct {
		Status    string          `json:"status"`
		Count     int             `json:"execution_count"`
		Transient json.RawMessage `json:"transient"`
	}
	_ = json.Unmarshal(m.Content, &old) // what cannot be read stays zero
	none := struct{}{}
	content := map[string]any{"execution_count": old.Count}
	switch {
	case m.Type == kernelproto.DisplayData, m.Type == kernelproto.UpdateDisplayData:
		content = map[string]any{"data": map[string]string{"text/plain": "[kern-kernel: " + text + ".]"}, "metadata": none}
		if 0 < len(old.Transient) && len(old.Transient) < 4096 {
			content["transient"] = old.Transient
		}
	case m.Type == kernelproto.ExecuteInput:
		content["code"] = ""
	case m.Type == kernelproto.InputRequest:
		content = map[string]any{"prompt": "", "password": true}
	case m.Type == kernelproto.ExecuteRequest.Reply() && old.Status == "ok":
		content["status"], content["payload"], content["user_expressions"] = "ok", []any{}, none
	case strings.HasSuffix(string(m.Type), "_reply"):
		content["status"], content["ename"], content["evalue"], content["traceback"] = "error", "MessageTooLarge", text, []string{text}
	default:
		return notice(session, m.Parent, text)
	}
	fitted.Metadata = nil
	fitted.Content, _ = jsonio.Marshal(content) // these values always encode
	return &fitted
}
