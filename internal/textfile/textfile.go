// Package textfile turns the bytes of a user's text file into UTF-8, whichever editor or shell saved
// it, and names what a file is when it is not the text that was expected.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Read returns the content of the file at path, or an error if it has more than limit bytes.
// Its errors do not repeat the path.
func Read(path string, limit int64) ([]byte, error) {
	return ReadChecked(path, limit, func(*os.File) error { return nil })
}

// ReadChecked is Read, unless check refuses the open file.
func ReadChecked(path string, limit int64, check func(*os.File) error) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer f.Close()
	if err := check(f); err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge(limit)
	}
	return ReadAll(f, limit)
}

// ReadAll is Read for a stream.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	const maxPiece = 1 << 20
	var pieces [][]byte // joined only at the end, so that a stream that is refused is held only once
	for size := int64(0); size <= limit; {
		piece, err := io.ReadAll(io.LimitReader(r, maxPiece))
		if err != nil {
			return nil, withoutPath(err)
		}
		pieces, size = append(pieces, piece), size+int64(len(piece))
		if len(piece) < maxPiece && size <= limit {
			return bytes.Join(pieces, nil), nil
		}
	}
	return nil, tooLarge(limit)
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %d MiB; keep bulk data in a file that a cell reads", limit>>20)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Decode returns data as valid UTF-8 with no byte order mark. It reads UTF-8, UTF-16 and UTF-32.
// Bytes that are none of these are read as Windows-1252, and note then says so.
func Decode(data []byte) (text, note string, err error) {
	if err := checkMagic(data); err != nil {
		return "", "", err
	}
	if wide := wideEncoding(data); wide != nil {
		data, err = wide.NewDecoder().Bytes(data)
		if err != nil {
			return "", "", err
		}
	}
	// DOS tools end a file with Ctrl-Z, and an interrupted copy pads it with zeros.
	text = strings.TrimRight(strings.TrimLeft(string(data), "\ufeff"), "\x1a\x00")
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", "", fmt.Errorf("it is not a text file: line %d has a zero byte", Line(text, i))
	}
	if !utf8.ValidString(text) {
		text, note, err = decodeLegacy(text)
		if err != nil {
			return "", "", err
		}
	}
	return text, note, checkText(text)
}

// Line returns the number, from 1, of the line that holds the byte at offset.
func Line(text string, offset int) int {
	return 1 + strings.Count(text[:offset], "\n")
}

// Newlines returns text with every CRLF and lone CR turned into LF.
func Newlines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	// CR CR LF is what converting a CRLF file a second time leaves.
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
}

// wideEncoding recognises UTF-16 and UTF-32 by their mark, or by the zeros of a first ASCII letter.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case len(data) < 2:
		return nil
	case starts("\xff\xfe\x00\x00"), data[0] != 0 && bytes.HasPrefix(data[1:], []byte{0, 0, 0}):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"), starts("\x00\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// decodeLegacy reads text that is not valid UTF-8. A file that is partly UTF-8 has no one right
// reading, so it is refused.
func decodeLegacy(raw string) (text, note string, err error) {
	firstBad, hasUTF8 := -1, false
	for i := 0; i < len(raw); {
		r, size := utf8.DecodeRuneInString(raw[i:])
		if r == utf8.RuneError && size == 1 && firstBad < 0 {
			firstBad = i
		}
		hasUTF8 = hasUTF8 || size > 1
		i += size
	}
	line := Line(raw, firstBad)
	switch {
	case hasUTF8 && !utf8.FullRuneInString(raw[firstBad:]):
		return "", "", fmt.Errorf("it is cut off in the middle of a character on line %d; get a complete copy", line)
	case hasUTF8:
		return "", "", fmt.Errorf("line %d has the byte 0x%02X, which is not UTF-8; save the file as UTF-8", line, raw[firstBad])
	}
	text, err = charmap.Windows1252.NewDecoder().String(raw)
	if err != nil {
		return "", "", err
	}
	first, _ := utf8.DecodeRuneInString(text[firstBad:])
	return text, fmt.Sprintf("not UTF-8, so read as Windows-1252 (line %d has %q); if that is wrong, save it as UTF-8", line, first), nil
}
