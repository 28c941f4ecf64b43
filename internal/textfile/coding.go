package textfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// ApplyCodingLine converts a Python script that is not UTF-8 from the encoding that it declares.
func ApplyCodingLine(data []byte) ([]byte, error) {
	if utf8.Valid(data) {
		return data, nil
	}
	match := regexp.MustCompile(`\A(?:.*\n)??[ \t]*#.*?coding[:=][ \t]*([-\w.]+)`).FindSubmatch(data[:min(len(data), 1024)])
	if match == nil || bytes.HasPrefix(bytes.ToLower(match[1]), []byte("utf")) {
		return data, nil
	}
	spelling := strings.NewReplacer(" ", "", "-", "", "_", "", "windows", "cp", "ibm", "cp", "code page", "", "macintosh", "macroman")
	declared := spelling.Replace(strings.ToLower(string(match[1])))
	if name, ok := map[string]string{"latin1": "iso88591", "latin2": "iso88592", "latin9": "iso885915"}[declared]; ok {
		declared = name
	}
	for _, encoding := range charmap.All {
		if spelling.Replace(strings.ToLower(fmt.Sprint(encoding))) == declared {
			return encoding.NewDecoder().Bytes(data)
		}
	}
	return nil, fmt.Errorf("it declares the encoding %s, which cannot be read; save the file as UTF-8", match[1])
}
