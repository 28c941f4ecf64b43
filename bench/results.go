package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

const resultsVersion = 1

// results are the latest figures of each experiment, from which the pages are written. Keeping them lets
// one experiment be measured again alone.
type results struct {
	Version int `json:"version"`
	// Setting is the hardware and the versions of the latest run, as a Markdown list.
	Setting string           `json:"setting"`
	Rows    map[string][]row `json:"rows"`
}

func loadResults(path string) (*results, error) {
	r := &results{Version: resultsVersion, Rows: map[string][]row{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err == nil && (r.Version != resultsVersion || r.Rows == nil) {
		err = errors.New("it has another format")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; delete it, and run every row", path, err)
	}
	return r, nil
}

// save gives each row a line.
func (r *results) save(path string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	text := strings.NewReplacer(`{"work"`, "\n  "+`{"work"`, `}],"`, "}],\n\"", `,"rows":{`, `,"rows":{`+"\n").Replace(string(data))
	return os.WriteFile(path, []byte(text+"\n"), 0o644)
}

// inOrder leaves out the experiments that no longer exist.
func (r *results) inOrder() []row {
	var rows []row
	for _, e := range experiments() {
		rows = slices.Concat(rows, r.Rows[e.name])
	}
	return rows
}

// savedRow and savedFigure are the stored forms. Figures are in seconds, bytes or shares of a core.
type savedRow struct {
	Work   string      `json:"work"`
	Ours   savedFigure `json:"ours"`
	Other  savedFigure `json:"other,omitzero"`
	Rule   rule        `json:"rule"`
	Target float64     `json:"target,omitzero"`
}

type savedFigure struct {
	Name  string  `json:"name,omitzero"`
	Unit  unit    `json:"unit,omitzero"`
	Value float32 `json:"value"`
	P99   float32 `json:"p99,omitzero"`
}

func (r row) MarshalJSON() ([]byte, error) {
	saved := func(f figure) savedFigure { return savedFigure{f.name, f.unit, float32(f.value), float32(f.p99)} }
	return json.Marshal(savedRow{r.work, saved(r.ours), saved(r.other), r.rule, r.target})
}

func (r *row) UnmarshalJSON(data []byte) error {
	var s savedRow
	err := json.Unmarshal(data, &s)
	loaded := func(f savedFigure) figure { return figure{f.Name, f.Unit, float64(f.Value), float64(f.P99)} }
	*r = row{s.Work, loaded(s.Ours), loaded(s.Other), s.Rule, s.Target}
	return err
}
