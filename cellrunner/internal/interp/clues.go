package interp

import "encoding/json"

// maxClues bounds the clues of one cell, as JSON.
const maxClues = 64 << 10

// Clues are what a shim knows of a cell's failure beyond its message. Any of them may be missing.
type Clues struct {
	// Dir is the interpreter's current folder.
	Dir string `json:"dir"`
	// Messages are those of the exception and of its causes.
	Messages []string `json:"messages"`
	// Line is the cell's line that failed, and Values the strings that it names.
	Line   string   `json:"line"`
	Values []string `json:"values"`

	// Files, Host, Port and Variable are what a call failed to reach.
	Files    []string `json:"files"`
	Host     string   `json:"host"`
	Port     string   `json:"port"`
	Variable string   `json:"variable"`
	// ImportPath has the folders that cells added for imports.
	ImportPath []string `json:"import_path"`
	// Globs are the patterns that the cell searched for, also if it did not fail.
	Globs []string `json:"globs"`
	// Temporary names what is in /tmp.
	Temporary []string `json:"temporary"`
}

// decodeClues drops clues that are malformed: they are no reason to fail the cell.
func decodeClues(data json.RawMessage) (clues Clues) {
	if len(data) == 0 || len(data) > maxClues || unmarshal(data, &clues) != nil {
		return Clues{}
	}
	return clues
}
