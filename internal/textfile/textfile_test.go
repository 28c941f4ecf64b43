package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestDecodeUnicode(t *testing.T) {
	const want = "café = '😀'\r\n"
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	} {
		for _, text := range []string{want, "\ufeff" + want, "\ufeff\ufeff" + want + "\x1a"} {
			data, _ := e.NewEncoder().Bytes([]byte(text))
			if got, note, err := Decode(data); got != want || note != "" || err != nil {
				t.Errorf("%v %q: got %q, %q, %v", e, text, got, note, err)
			}
		}
	}
}

func TestDecodeSaysWhenItGuesses(t *testing.T) {
	got, note, err := Decode([]byte("a\ncaf\xe9 \x80"))
	if got != "a\ncafé €" || !strings.Contains(note, "Windows-1252 (line 2 has 'é')") || err != nil {
		t.Errorf("got %q, %q, %v", got, note, err)
	}
}

func TestDecodeNamesWhatItRefuses(t *testing.T) {
	for data, want := range map[string]string{
		"version https://git-lfs.github.com/spec/v1\noid sha256:00\n": "git lfs pull",
		"\n\n<!DOCTYPE html>\n<html>":                                 "HTML page",
		"```json\n{}\n```":                                            "code fence",
		"\x1f\x8b\x08":                                                "gzip",
		"PK\x03\x04":                                                  "ZIP",
		"abc\nd\x00e":                                                 "line 2 has a zero byte",
		"é\n\xe9 \n":                                                  "line 2 has the byte 0xE9",
		"é\xe2\x82":                                                   "cut off",
	} {
		if _, _, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}

func TestReadIsBounded(t *testing.T) {
	sparse := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(sparse, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(sparse, 1<<30); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{sparse, "/dev/zero"} {
		if _, err := Read(path, 1<<20); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
