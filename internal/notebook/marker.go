package notebook

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// cutMarker reports whether line starts a cell, and returns what follows the marker.
func cutMarker(line string) (options string, ok bool) {
	text, ok := cutComment(line)
	if !ok {
		return "", false
	}
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "%%") {
		// "# %%time" is a magic in a comment, while "#%%Load data" is a title.
		options = strings.TrimLeft(text, "%")
		first, _ := utf8.DecodeRuneInString(options)
		return options, !unicode.IsLower(first) || strings.HasPrefix(options, "tags=")
	}
	if count, ok := strings.CutPrefix(text, "In["); ok { // nbconvert's export
		count = strings.TrimLeft(count, " 0123456789")
		return "", count == "]:" || count == "]"
	}
	if text == "<markdowncell>" {
		return "[markdown]", true
	}
	return "", text == "<codecell>" || text == "COMMAND ----------"
}

// markedCell reads a marker's options: a title, a cell type in brackets, and metadata as key=value
// pairs or as a JSON object. Each is optional.
func (r *reader) markedCell(options string) (*Cell, error) {
	const maxOptions = 4 << 10
	if len(options) > maxOptions {
		return nil, r.errorf("the cell marker is longer than %d KiB, which is the limit", maxOptions>>10)
	}
	cell := NewCell(Code, "")
	var title []string
	for rest := strings.TrimSpace(options); rest != ""; rest = strings.TrimSpace(rest) {
		word := rest[:strings.IndexFunc(rest+" ", unicode.IsSpace)]
		if cellType := bracketedType(word, len(title) == 0); cellType != "" {
			cell.Type, rest = cellType, rest[len(word):]
		} else if after, ok := readMetadata(rest, cell.Metadata); ok {
			rest = after
		} else if key, _ := cutKey(rest); key == "tags" {
			return nil, r.errorf(`cannot read %.60q; write tags=["one", "two"]`, rest)
		} else {
			title, rest = append(title, word), rest[len(word):]
		}
	}
	if len(title) > 0 {
		cell.Metadata["title"] = strings.Join(title, " ")
	}
	r.repairCellMetadata(cell)
	return cell, nil
}

func bracketedType(word string, first bool) string {
	switch word = strings.ToLower(word); {
	case word == "[markdown]", word == "[md]", first && (word == "md" || word == Markdown):
		return Markdown
	case word == "[raw]":
		return Raw
	}
	return ""
}

// cutKey splits `key = rest`. The key is empty if text does not start that way.
func cutKey(text string) (key, rest string) {
	end := strings.IndexFunc(text+" ", func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
	})
	rest, ok := strings.CutPrefix(strings.TrimSpace(text[end:]), "=")
	if !ok {
		return "", text
	}
	return text[:end], strings.TrimSpace(rest)
}

// readMetadata moves the object or the key=value pair that text starts with into metadata.
func readMetadata(text string, metadata Object) (rest string, ok bool) {
	key, text := cutKey(text)
	if key == "" && !strings.HasPrefix(text, "{") {
		return "", false
	}
	if key == "tags" { // editors and chat programs curl the quotes
		text = strings.NewReplacer("“", `"`, "”", `"`, "‘", "'", "’", "'").Replace(text)
	}
	end := valueEnd(text)
	value, err := pyjson.Parse(text[:end])
	if err != nil { // Python's spelling
		value, err = pyjson.Parse(strings.NewReplacer("'", `"`, "True", "true", "False", "false", ",]", "]").Replace(text[:end]))
	}
	if err != nil {
		return "", false
	}
	if key != "" {
		value = Object{key: value}
	}
	object, _ := value.(Object)
	for name, value := range object {
		metadata[name] = value
	}
	return text[end:], true
}

// valueEnd returns the offset of the first space outside quotes and brackets.
func valueEnd(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"', c == '\'':
			quote = c
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		case depth <= 0 && (c == ' ' || c == '\t'):
			return i
		}
	}
	return len(text)
}
