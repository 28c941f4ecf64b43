// Package notebook reads Jupyter notebooks and percent-format scripts, and writes notebooks as
// Jupyter does. What it does not understand, it keeps.
package notebook

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// Object is a JSON object, with values as pyjson holds them.
type Object = pyjson.Object

// The cell types.
const (
	Code     = "code"
	Markdown = "markdown"
	Raw      = "raw"
)

// The output types.
const (
	Stream        = "stream"
	DisplayData   = "display_data"
	ExecuteResult = "execute_result"
	Error         = "error"
)

// The MIME types of a widget's view in an output, and of all widgets' state in the metadata.
const (
	WidgetViewType  = "application/vnd.jupyter.widget-view+json"
	WidgetStateType = "application/vnd.jupyter.widget-state+json"
)

// currentMinor is the newest nbformat 4 that this package knows, and the first with cell ids.
const currentMinor = 5

// Notebook is a notebook in nbformat 4.
type Notebook struct {
	Cells    []*Cell
	Metadata Object
	// FromScript says that the file was a script.
	FromScript bool
	// Whole is the only cell of a script that has neither cell markers nor a need for IPython, or nil.
	Whole *Cell

	minor int
	extra Object // top-level fields that the format does not define
}

// New returns a notebook with no cells.
func New() *Notebook { return &Notebook{Metadata: Object{}, minor: currentMinor} }

// Insert puts cell at index, with an id if the notebook's format has ids.
func (nb *Notebook) Insert(index int, cell *Cell) {
	nb.Cells = slices.Insert(nb.Cells, index, cell)
	nb.assignIDs()
}

// assignIDs gives a new id to each cell whose own is missing, malformed or taken, and returns how
// many there were. Ids derive from the source, so reading a file twice gives the same ones.
func (nb *Notebook) assignIDs() int {
	if nb.minor < currentMinor {
		return 0
	}
	taken := make(map[string]bool, len(nb.Cells))
	var needy []*Cell
	for _, cell := range nb.Cells {
		if !validID(cell.ID) || taken[cell.ID] {
			needy = append(needy, cell)
		}
		taken[cell.ID] = true
	}
	tries := map[string]int{}
	for _, cell := range needy {
		for cell.ID = ""; cell.ID == "" || taken[cell.ID]; tries[cell.Source]++ {
			sum := sha256.Sum256(fmt.Append(nil, tries[cell.Source], cell.Source))
			cell.ID = hex.EncodeToString(sum[:4])
		}
		taken[cell.ID] = true
	}
	return len(needy)
}

func validID(id string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return id != "" && len(id) <= 64 && strings.Trim(id, allowed) == ""
}

// Child returns the object under key, or nil if there is none.
func Child(o Object, key string) Object {
	child, _ := o[key].(Object)
	return child
}

// Text returns the string under key, or "" if there is none.
func Text(o Object, key string) string {
	text, _ := o[key].(string)
	return text
}

// IsJSONType reports whether a bundle holds any JSON value under mime, rather than text.
func IsJSONType(mime string) bool {
	return mime == "application/json" || strings.HasPrefix(mime, "application/") && strings.HasSuffix(mime, "+json")
}
