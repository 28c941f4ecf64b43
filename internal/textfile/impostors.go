package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// checkMagic refuses binary formats that reach people under a text file's name.
func checkMagic(data []byte) error {
	for _, format := range [...]struct{ magic, what string }{
		{"PK\x03\x04", "a ZIP archive or an Office document; unpack it first"},
		{"\x1f\x8b", "compressed with gzip; unpack it first"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
		{"\xfd7zXZ", "compressed with xz; unpack it first"},
		{"%PDF-", "a PDF document; get the file that it was made from"},
		{`{\rtf`, "rich text (RTF); save it as plain text"},
		{"\x00\x05\x16\x07", "a macOS resource fork; use the file without the ._ prefix"},
	} {
		if bytes.HasPrefix(data, []byte(format.magic)) {
			return errors.New("it is " + format.what)
		}
	}
	return nil
}

// checkText refuses the texts that a checkout or a download leaves in a file's place.
func checkText(text string) error {
	head := strings.TrimSpace(text)
	head = strings.ToLower(head[:min(len(head), 64)])
	if strings.HasPrefix(head, "version https://git-lfs.github.com/spec/") {
		return errors.New("it is a Git LFS pointer, not the file itself; run `git lfs pull`")
	}
	if strings.HasPrefix(head, "```") {
		return errors.New("it is wrapped in a Markdown code fence; remove the lines that start with ```")
	}
	for _, start := range [...]string{"<!doctype html", "<html", "<head", "<body", "<!--", "<?xml"} {
		if strings.HasPrefix(head, start) {
			return errors.New("it is a saved HTML page; download the raw file instead (on GitHub, the Raw button)")
		}
	}
	return nil
}

// IsConflictMarker reports whether line is one that Git writes around a merge conflict. A row of
// equals signs alone does not count, since it also underlines headings.
func IsConflictMarker(line string) bool {
	line = strings.TrimRight(line, "\r\n")
	for _, marker := range [...]string{"<<<<<<<", ">>>>>>>"} {
		if line == marker || strings.HasPrefix(line, marker+" ") {
			return true
		}
	}
	return false
}

// ConflictError describes a conflict marker on the given line.
func ConflictError(line int) error {
	return fmt.Errorf("line %d has a Git merge conflict marker; resolve the conflict first", line)
}

// CheckConflict returns a ConflictError for the first conflict marker in text, if there is one.
func CheckConflict(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if IsConflictMarker(line) {
			return ConflictError(number)
		}
	}
	return nil
}
