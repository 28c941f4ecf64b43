package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/digest"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/notebook/runner"
)

// maxNotebook bounds what the host parses, since a cell can write a file of any size.
const maxNotebook = 64 << 20

// The actions of edit_cell.
const (
	actionReplace = "replace"
	actionInsert  = "insert"
	actionDelete  = "delete"
)

// openNotebook returns a workspace's notebook, and notes on what was repaired in reading it.
func (s *server) openNotebook(name string) (*notebook.Notebook, []string, error) {
	file, err := s.target.Workspace().Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxNotebook+1))
	if err != nil {
		return nil, nil, err
	}
	if len(data) > maxNotebook {
		return nil, nil, fmt.Errorf("%s is larger than %d MiB; clear its outputs with run_code", name, maxNotebook>>20)
	}
	nb, notes, err := notebook.Parse(name, data)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	case nb.FromScript:
		return nil, nil, fmt.Errorf("%s is a script, not a notebook; use read_file, write_file and run_code", name)
	}
	return nb, notes, nil
}

// findCell returns the index of the cell with that id, or else with that number, which counts from 1.
// The number may be up to spare past the last cell.
func findCell(nb *notebook.Notebook, name string, spare int) (int, error) {
	if index := slices.IndexFunc(nb.Cells, func(c *notebook.Cell) bool { return c.ID == name }); index >= 0 {
		return index, nil
	}
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= len(nb.Cells)+spare {
		return number - 1, nil
	}
	return 0, fmt.Errorf("there is no cell %.80q; the notebook has %d cells, numbered from 1, and read_notebook shows their ids", name, len(nb.Cells))
}

// findRange returns the bounds of the cells from r.First to r.Last. Each defaults to its end of the notebook.
func findRange(nb *notebook.Notebook, r *request) (from, to int, err error) {
	last := len(nb.Cells) - 1
	var firstErr, lastErr error
	if r.First != "" {
		from, firstErr = findCell(nb, r.First, 0)
	}
	if r.Last != "" {
		last, lastErr = findCell(nb, r.Last, 0)
	}
	err = cmp.Or(firstErr, lastErr)
	if err == nil && from > last && len(nb.Cells) > 0 {
		err = fmt.Errorf(`"first" is cell %d, which comes after "last", cell %d`, from+1, last+1)
	}
	return from, last + 1, err
}

func (s *server) editCell(_ context.Context, r *request) (*mcp.CallToolResult, error) {
	action := cmp.Or(r.Action, actionReplace)
	nb, notes, err := s.openNotebook(r.Path)
	if errors.Is(err, fs.ErrNotExist) && action == actionInsert && path.Ext(r.Path) == ".ipynb" {
		nb, err = newNotebook(language.Named(s.config.Language)), nil
	}
	if err != nil {
		return nil, err
	}
	index := len(nb.Cells)
	switch {
	case r.Source == nil && action != actionDelete:
		err = errors.New(`edit_cell: "source" is required, unless "action" is delete`)
	case r.Cell == "" && action != actionInsert:
		err = errors.New(`edit_cell: "cell" is required, unless "action" is insert`)
	case action != actionInsert:
		index, err = findCell(nb, r.Cell, 0)
	case r.Cell != "":
		index, err = findCell(nb, r.Cell, 1)
	}
	if err != nil {
		return nil, err
	}

	var said string
	switch action {
	case actionDelete:
		said = "Deleted " + label(nb, index)
		nb.Cells = slices.Delete(nb.Cells, index, index+1)
	case actionInsert:
		nb.Insert(index, notebook.NewCell(cmp.Or(r.CellType, notebook.Code), *r.Source))
		said = "Inserted " + label(nb, index)
	default:
		cell := nb.Cells[index]
		cell.Source = *r.Source
		cell.SetType(cmp.Or(r.CellType, cell.Type))
		cell.Reset()
		said = "Replaced " + label(nb, index) + ", and cleared its outputs"
	}
	if err := s.target.WriteFile(r.Path, nb.Marshal()); err != nil {
		return nil, err
	}
	return textResult(withNotes(fmt.Sprintf("%s. The notebook has %d cells.", said, len(nb.Cells)), notes)), nil
}

func newNotebook(lang *language.Language) *notebook.Notebook {
	nb := notebook.New()
	nb.Metadata["language_info"] = notebook.Object{"name": lang.Jupyter.Name}
	return nb
}

func (s *server) runCells(ctx context.Context, r *request) (*mcp.CallToolResult, error) {
	nb, notes, err := s.openNotebook(r.Path)
	if err != nil {
		return nil, err
	}
	from, to, err := findRange(nb, r)
	if err != nil {
		return nil, err
	}
	lang := language.ForAlias(cmp.Or(nb.Language(), string(s.config.Language)))
	if lang == nil {
		return nil, fmt.Errorf("%s is in %.40q; the languages here are %s", r.Path, nb.Language(), strings.Join(language.Names(), ", "))
	}
	c, err := s.begin(ctx, r)
	if err != nil {
		return nil, err
	}
	defer c.end()
	ran, runErr := runner.InPlace(ctx, nb, from, to, func(ctx context.Context, cell cellrunner.Cell) (*cellrunner.Result, error) {
		cell.Language = cellrunner.Language(lang.Name)
		return c.run(ctx, cell)
	})
	if len(ran) == 0 {
		return textResult(withNotes("There is no code to run in those cells.", notes)), runErr
	}
	unsaved, err := s.saveRun(r.Path, nb, ran)
	if err != nil {
		unsaved = []string{fmt.Sprintf("the cells ran, but their outputs could not be saved: %v", err)}
	}
	if runErr != nil {
		return nil, fmt.Errorf("stopped after %s: %w", label(nb, ran[len(ran)-1].Index), runErr)
	}
	reply := s.describeRun(nb, ran, r.Path, slices.Concat(notes, c.notes, unsaved))
	reply.IsError = reply.IsError || err != nil
	return reply, nil
}

// saveRun puts the outputs into the file as it is now, so that an edit made meanwhile is kept. It
// returns a note for each cell that is no longer there.
func (s *server) saveRun(name string, nb *notebook.Notebook, ran []runner.Ran) (notes []string, err error) {
	current, _, err := s.openNotebook(name)
	if err != nil {
		return nil, err
	}
	for _, one := range ran {
		cell, index := nb.Cells[one.Index], one.Index
		if cell.ID != "" {
			index = slices.IndexFunc(current.Cells, func(c *notebook.Cell) bool { return c.ID == cell.ID })
		}
		if index < 0 || index >= len(current.Cells) || current.Cells[index].Source != cell.Source {
			notes = append(notes, label(nb, one.Index)+" changed in the file while it ran, so its outputs were not saved")
			continue
		}
		current.Cells[index].CopyRun(cell)
	}
	return notes, s.target.WriteFile(name, current.Marshal())
}

// describeRun gives the last cell in full, with its images, and the others in brief.
func (s *server) describeRun(nb *notebook.Notebook, ran []runner.Ran, name string, notes []string) *mcp.CallToolResult {
	var earlier strings.Builder
	for _, one := range ran[:len(ran)-1] {
		if outputs := describeOutputs(nb.Cells[one.Index], maxBriefOutput); outputs != "" {
			fmt.Fprintf(&earlier, "--- %s\n%s\n", label(nb, one.Index), outputs)
		}
	}
	last := ran[len(ran)-1]
	if last.Result.Failure() != nil {
		notes = append(notes, "no later cell was run")
		if folder := path.Dir(strings.TrimPrefix(name, "/workspace/")); folder != "." {
			notes = append(notes, "cells run in the kernel's working folder, not in "+digest.ShowPath(folder))
		}
	}
	d := digest.Of(last.Result, s.target.Workspace(), notes...)
	d.Text = fmt.Sprintf("Code cells run: %d.\n%s--- %s\n%s", len(ran), digest.Shorten(earlier.String(), maxPage/2), label(nb, last.Index), d.Text)
	return &mcp.CallToolResult{Content: content(d), IsError: last.Result.Failure() != nil}
}

func withNotes(text string, notes []string) string {
	for _, note := range notes {
		text += "\n[" + digest.Shorten(note, digest.MaxNote) + "]"
	}
	return text
}
