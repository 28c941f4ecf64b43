// Package lines reads input that comes a line at a time, as the line protocols' does. No line can
// end the stream or take unbounded memory.
package lines

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Line is one line, without its LF or CRLF and without a byte order mark.
type Line struct {
	Text []byte
	// TooLong says that Text is only the start of the line.
	TooLong bool
	// Err is a failure to read. It comes last, and alone.
	Err error
}

// Read delivers r's lines, each of at most limit bytes, and closes the channel after the last. Input
// that starts with a UTF-16 byte order mark is decoded. Once ctx ends, nothing more is delivered.
func Read(ctx context.Context, r io.Reader, limit int) <-chan Line {
	out := make(chan Line)
	go func() {
		defer close(out)
		in := decoded(r)
		for {
			line, ok := next(in, limit)
			if !ok {
				return
			}
			select {
			case out <- line:
			case <-ctx.Done():
				return
			}
			if line.Err != nil {
				return
			}
		}
	}()
	return out
}

func decoded(r io.Reader) *bufio.Reader {
	const size = 64 << 10
	in := bufio.NewReaderSize(r, size)
	if startsUTF16(in) {
		decoder := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder()
		return bufio.NewReaderSize(transform.NewReader(in, decoder), size)
	}
	return in
}

// startsUTF16 wants a Latin character after the mark, so that a first line of garbage does not spoil
// the rest. It never waits beyond that line.
func startsUTF16(in *bufio.Reader) bool {
	var head []byte
	for len(head) < 4 {
		if len(head) == in.Buffered() && bytes.Contains(head, []byte("\n")) {
			return false
		}
		var err error
		head, err = in.Peek(len(head) + 1)
		if err != nil {
			return false
		}
	}
	return string(head[:2]) == "\xff\xfe" && head[3] == 0 || string(head[:2]) == "\xfe\xff" && head[2] == 0
}

func next(in *bufio.Reader, limit int) (line Line, ok bool) {
	const mark = "\ufeff"
	keep := limit + len(mark+"\r\n") + 1
	for more := true; more; {
		piece, err := in.ReadSlice('\n')
		line.Text = append(line.Text, piece[:min(len(piece), keep-len(line.Text))]...)
		more = err == bufio.ErrBufferFull
		if err != nil && !more && err != io.EOF {
			return Line{Err: err}, true
		}
	}
	if len(line.Text) == 0 {
		return line, false
	}
	text := bytes.TrimSuffix(bytes.TrimSuffix(line.Text, []byte("\n")), []byte("\r"))
	text = bytes.TrimPrefix(text, []byte(mark))
	return Line{Text: text[:min(len(text), limit)], TooLong: len(text) > limit}, true
}

// ID returns the "id" of the JSON object that text starts with, exactly as written, even if text is
// broken or cut off after it. That lets an error name its request. It returns nil if there is none.
func ID(text []byte) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var value json.RawMessage
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return nil
		}
		if key == "id" {
			cutNumber := decoder.InputOffset() == int64(len(text)) && value[0] != '"'
			if cutNumber || !utf8.Valid(value) {
				return nil
			}
			return value
		}
	}
	return nil
}
