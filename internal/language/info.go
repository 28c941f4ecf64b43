package language

import (
	"cmp"
	"encoding/json"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// Info returns the language_info of a kernel_info_reply, which notebooks also store.
func (l *Language) Info(version string) json.RawMessage {
	info := map[string]any{
		"name": l.Jupyter.Name, "version": version, "mimetype": l.Jupyter.MIMEType, "file_extension": l.Jupyter.Extension,
		"codemirror_mode": json.RawMessage(cmp.Or(l.Jupyter.CodeMirror, "null")), "pygments_lexer": l.Jupyter.Pygments,
	}
	if l.Jupyter.Exporter != "" {
		info["nbconvert_exporter"] = l.Jupyter.Exporter
	}
	encoded, _ := jsonio.Marshal(info) // CodeMirror is a constant, and valid JSON
	return encoded
}
