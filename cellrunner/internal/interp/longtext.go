package interp

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// maxEscapeGrowth is how much escaping may add to a long form beyond doubling it. Text never comes near
// that, but control characters alone would grow sixfold before any limit on output was applied.
const maxEscapeGrowth = 8 << 20

// addLongForms adds to a bundle the forms that a shim sent unescaped, as pairs of a MIME type and a text
// between quotes. The usual one is base64, which is then valid JSON where it lies.
func addLongForms(bundle Bundle, pairs [][]byte) error {
	if len(pairs)%2 != 0 || len(bundle)+len(pairs)/2 > maxForms {
		return errMalformed
	}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		mime, quoted := pairs[0], pairs[1]
		if len(quoted) < 2 || quoted[0] != '"' || quoted[len(quoted)-1] != '"' || !utf8.Valid(mime) || !utf8.Valid(quoted) {
			return errMalformed
		}
		if text := quoted[1 : len(quoted)-1]; needsEscapes(text) {
			escaped, err := escape(text)
			if err != nil {
				return err
			}
			quoted = escaped
		}
		bundle[string(mime)] = quoted
	}
	return nil
}

func needsEscapes(text []byte) bool {
	if bytes.IndexByte(text, '"') >= 0 || bytes.IndexByte(text, '\\') >= 0 {
		return true
	}
	const spaces, highBits = 0x2020202020202020, 0x8080808080808080
	for ; len(text) >= 8; text = text[8:] {
		if word := binary.LittleEndian.Uint64(text); (word-spaces)&^word&highBits != 0 { // some byte is below a space
			return true
		}
	}
	return bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' })
}

func escape(text []byte) (json.RawMessage, error) {
	size := len(text) + len(`""`)
	for _, b := range text {
		if b == '"' || b == '\\' || b == '\n' || b == '\r' || b == '\t' {
			size++
		} else if b < ' ' {
			size += len(`\u0000`) - 1
		}
	}
	if size > 2*len(text)+maxEscapeGrowth {
		return nil, errMalformed
	}
	return jsonio.AppendString(make([]byte, 0, size), text), nil
}
