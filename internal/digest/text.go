package digest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
)

// Readable removes what only a terminal has use for: escape sequences, and all but the last drawing
// of a progress bar.
func Readable(text string) string {
	text = ansi.Strip(text)
	if !strings.Contains(text, "\r") {
		return text
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		drawn := strings.TrimRight(line, "\r\n")
		kept.WriteString(drawn[strings.LastIndexByte(drawn, '\r')+1:])
		if strings.HasSuffix(line, "\n") {
			kept.WriteByte('\n')
		}
	}
	return kept.String()
}

// headAndTail returns at most limit bytes from the ends of a longer text, in whole lines where a line
// ends nearby.
func headAndTail(text string, limit int) (head, tail string) {
	head, tail = FirstBytes(text, limit/2), LastBytes(text, limit/2)
	if i := strings.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	return head, tail
}

// Shorten returns readable text, and past limit bytes only its two ends.
func Shorten(text string, limit int) string {
	text = Readable(text)
	if len(text) <= limit {
		return text
	}
	return FirstBytes(text, limit/2) + " ... " + LastBytes(text, limit/2)
}

// FirstBytes returns at most n bytes, and splits no character.
func FirstBytes(text string, n int) string {
	if n >= len(text) {
		return text
	}
	for least := max(0, n-utf8.UTFMax+1); n > least && !utf8.RuneStart(text[n]); {
		n--
	}
	return text[:n]
}

// LastBytes is FirstBytes from the other end.
func LastBytes(text string, n int) string {
	text = text[max(0, len(text)-n):]
	for text != "" && !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return text
}

// ShowPath quotes a name that could pass for more than one line of a list.
func ShowPath(path string) string {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(path)
	}
	return path
}

func imageTypes() []string { return []string{"image/png", "image/jpeg", "image/gif", "image/webp"} }

// ImageType returns the MIME type of an image that models can see, or "".
func ImageType(data []byte) string {
	if mime := http.DetectContentType(data); slices.Contains(imageTypes(), mime) {
		return mime
	}
	return ""
}
