package channels

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

// maxTornadoMessage is Tornado's limit of 10 MiB, less room for the framing.
const maxTornadoMessage = 10<<20 - 4096

// isTornado spots Jupyter Server's gateway client. One binary frame ends its reader for good, and one
// message over its limit makes it reconnect, only to be sent that message again.
func isTornado(userAgent string, framing kernelproto.Framing) bool {
	return framing == kernelproto.FramingLegacy && strings.HasPrefix(userAgent, "Tornado/")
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
