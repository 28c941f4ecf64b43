package notebook

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
)

const (
	// MaxSize is the size in bytes of the largest file that should be given to Parse.
	MaxSize = 512 << 20
	// MaxCells is how many cells a notebook may have.
	MaxCells = 1_000_000

	maxNotes = 20
)

// Parse reads the content of a notebook or a script. The file's name tells which it is, and failing
// that its content. Each note names something that was repaired or assumed.
func Parse(name string, data []byte) (nb *Notebook, notes []string, err error) {
	r := &reader{}
	ext := strings.ToLower(filepath.Ext(name))
	lang := scriptLanguage(ext)
	if lang != nil && lang.Syntax.CodingLine {
		data, err = textfile.ApplyCodingLine(data)
		if err != nil {
			return nil, nil, err
		}
	}
	text, note, err := textfile.Decode(data)
	if err != nil {
		return nil, nil, err
	}
	if note != "" {
		r.notef("%s", note)
	}
	head := strings.TrimSpace(text)
	switch {
	case lang != nil && !isNotebook(head):
		nb, err = r.script(text, lang)
	case ext == ".ipynb" || ext == ".json" || strings.HasPrefix(head, "{"):
		nb, err = r.notebook(text)
	case ext == "" || ext == ".txt":
		nb, err = r.script(text, guessLanguage(head))
	default:
		err = fmt.Errorf("a %s file is neither a notebook (.ipynb) nor a script (.py, .js)", ext)
	}
	if err != nil {
		return nil, nil, err
	}
	if r.unsaid > 0 {
		r.notes = append(r.notes, fmt.Sprintf("made %d more repairs", r.unsaid))
	}
	return nb, r.notes, nil
}

// isNotebook recognises a notebook under a script's name, which would run as one harmless literal.
func isNotebook(text string) bool {
	if !strings.HasPrefix(text, "{") {
		return false
	}
	value, _ := pyjson.Parse(text)
	file, _ := value.(Object)
	return file["nbformat"] != nil
}

// reader holds what one Parse has to say about its file.
type reader struct {
	notes  []string
	unsaid int
	place  string // such as "cell 3: "
	minor  int
}

func (r *reader) notef(format string, args ...any) {
	if len(r.notes) == maxNotes {
		r.unsaid++
		return
	}
	r.notes = append(r.notes, r.place+fmt.Sprintf(format, args...))
}

func (r *reader) errorf(format string, args ...any) error {
	return errors.New(r.place + fmt.Sprintf(format, args...))
}

func (r *reader) notebook(text string) (*Notebook, error) {
	value, err := pyjson.Parse(text)
	if err != nil {
		return nil, explainBadJSON(text, err)
	}
	file, ok := value.(Object)
	if !ok {
		return nil, fmt.Errorf("it is not a notebook: its JSON is %s, not an object with \"cells\"", describe(value))
	}
	upgraded, err := r.version(file)
	if err != nil {
		return nil, err
	}
	cells, ok := file["cells"].([]any)
	if !ok {
		return nil, fmt.Errorf("it is not a notebook: \"cells\" is %s, not a list", describe(file["cells"]))
	}
	if len(cells) > MaxCells {
		return nil, tooManyCells()
	}
	nb := &Notebook{Metadata: r.object(file, "metadata"), extra: file}
	r.repairMetadata(nb.Metadata)
	for _, key := range []string{"cells", "metadata", "nbformat", "nbformat_minor"} {
		delete(file, key)
	}
	for i, value := range cells {
		r.place = "cell " + strconv.Itoa(i+1) + ": "
		cell, err := r.cell(value)
		if err != nil {
			return nil, err
		}
		nb.Cells = append(nb.Cells, cell)
		if cell.ID != "" && r.minor < currentMinor {
			r.notef("has an id, so the format was raised from 4.%d to 4.%d", r.minor, currentMinor)
			r.minor = currentMinor
		}
	}
	r.place, nb.minor = "", r.minor
	if n := nb.assignIDs(); n > 0 && !upgraded {
		r.notef("replaced missing, malformed or repeated cell ids (%d)", n)
	}
	return nb, nil
}

func tooManyCells() error {
	return fmt.Errorf("it has more than %d cells, which is the limit", MaxCells)
}

// version brings file to nbformat 4 and sets r.minor. It reports whether the file was older.
func (r *reader) version(file Object) (upgraded bool, err error) {
	_, hasCells := file["cells"]
	_, hasSheets := file["worksheets"]
	major, known := wholeNumber(file["nbformat"])
	switch {
	case !known && !hasCells && !hasSheets:
		return false, errors.New(`it is JSON, but not a notebook: it has no "cells" and no "nbformat"`)
	case known && (major < 2 || major > 4):
		return false, fmt.Errorf("it has nbformat %d, and only 2, 3 and 4 can be read", major)
	case !hasCells && (hasSheets || major < 4):
		r.minor = currentMinor
		return true, r.upgrade(file)
	case major != 4:
		r.notef(`"nbformat" is %s; read as 4`, describe(file["nbformat"]))
	}
	r.minor, known = wholeNumber(file["nbformat_minor"])
	if !known {
		r.notef(`"nbformat_minor" is %s; read as 0`, describe(file["nbformat_minor"]))
	}
	return false, nil
}

// wholeNumber reads a count, also one that another tool wrote as 4.0 or "4".
func wholeNumber(value any) (int, bool) {
	text, _ := value.(string)
	if number, ok := value.(pyjson.Number); ok {
		text = string(number)
	}
	n, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 63)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

func explainBadJSON(text string, err error) error {
	if conflict := textfile.CheckConflict(text); conflict != nil {
		return conflict
	}
	if _, ok := errors.AsType[pyjson.LimitError](err); ok {
		return err
	}
	switch head := strings.TrimSpace(text); {
	case head == "":
		return errors.New("the file is empty")
	case strings.HasPrefix(head, "{"), strings.HasPrefix(head, "["):
		return fmt.Errorf("it is not valid JSON: %w", err)
	default:
		return fmt.Errorf("it is not a notebook: it starts with %.40q, not with JSON; a script needs a name that ends in .py or .js", head)
	}
}

// describe names a value for a message.
func describe(value any) string {
	switch value := value.(type) {
	case nil:
		return "missing"
	case Object:
		return "an object"
	case []any:
		return "a list"
	case string:
		return fmt.Sprintf("the text %.40q", value)
	}
	return fmt.Sprintf("%.40s", fmt.Sprint(value))
}
