package termout

import (
	"bytes"
	"fmt"
	"image/png"
	"maps"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
)

// Text returns the best plain text for a MIME bundle: its own, unless that only names an object.
// Tables in HTML are laid out in columns, and pictures are named. The text is still untrusted.
func Text(bundle cellrunner.Bundle) string {
	plain := bundle.Text("text/plain")
	bare := strings.TrimSpace(ansi.Strip(plain))
	isLabel := bare == "" || strings.HasPrefix(bare, "<") && strings.HasSuffix(bare, ">") && !strings.Contains(bare, "\n")
	types := slices.Sorted(maps.Keys(bundle))
	if i := slices.IndexFunc(types, func(mime string) bool { return strings.HasPrefix(mime, "image/") }); i >= 0 {
		if isLabel {
			return describePicture(bundle, types[i])
		}
		return plain + "\n" + describePicture(bundle, types[i])
	}
	if !isLabel {
		return plain
	}
	for _, mime := range []string{"text/markdown", "text/html", "text/latex", "application/json"} {
		text := bundle.Text(mime)
		switch mime {
		case "text/html":
			text = htmlText(text)
		case "application/json":
			if value, err := pyjson.Parse(string(bundle[mime])); err == nil {
				text = string(pyjson.Indent(nil, value))
			}
		}
		if text != "" {
			return text
		}
	}
	if bare == "" && slices.ContainsFunc(types, func(mime string) bool { return mime != "text/plain" }) {
		return "[" + strings.Join(types, ", ") + "]"
	}
	return plain
}

func describePicture(bundle cellrunner.Bundle, mime string) string {
	data, err := bundle.Bytes(mime)
	if err != nil || mime == "image/svg+xml" {
		data = []byte(bundle.Text(mime))
	}
	size := ""
	if config, err := png.DecodeConfig(bytes.NewReader(data)); err == nil {
		size = fmt.Sprintf("%d×%d, ", config.Width, config.Height)
	}
	return fmt.Sprintf("[picture: %s, %s%.1f kB]", mime, size, float64(len(data))/1000)
}
