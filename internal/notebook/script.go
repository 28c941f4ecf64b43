package notebook

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
)

// scriptLanguage returns the language whose scripts have that extension, or nil.
func scriptLanguage(ext string) *language.Language {
	return language.Find(func(l *language.Language) bool { return l.Syntax != nil && slices.Contains(l.Syntax.Extensions, ext) })
}

// guessLanguage tells the language of a script that has no extension, by its #! line or its first comment.
func guessLanguage(text string) *language.Language {
	first, _, _ := strings.Cut(text, "\n")
	return cmp.Or(language.Find(func(l *language.Language) bool {
		if l.Syntax == nil {
			return false
		}
		if strings.HasPrefix(first, "#!") {
			return strings.Contains(first, l.Program)
		}
		return strings.HasPrefix(first, l.Syntax.Comment)
	}), language.Default())
}

// script reads the percent format of Jupytext, VS Code, Spyder and PyCharm. A script with no
// markers is one cell.
func (r *reader) script(text string, lang *language.Language) (*Notebook, error) {
	lines := strings.Split(textfile.Newlines(text), "\n")
	s := &scriptReader{reader: r, language: lang, nb: newScriptNotebook(lang)}
	start := s.header(lines)
	quoted := quotedLines(lines, lang.Syntax)
	cell := NewCell(Code, "")
	for i := start; i < len(lines); i++ {
		if quoted[i] {
			continue
		}
		if textfile.IsConflictMarker(lines[i]) {
			return nil, textfile.ConflictError(i + 1)
		}
		options, ok := cutMarker(lines[i])
		if !ok || isIndented(lines[i]) && continuesBlock(lines[i+1:]) {
			continue
		}
		s.add(cell, lines[start:i])
		if len(s.nb.Cells) >= MaxCells {
			return nil, tooManyCells()
		}
		r.place, start = "line "+strconv.Itoa(i+1)+": ", i+1
		var err error
		cell, err = r.markedCell(options)
		if err != nil {
			return nil, err
		}
	}
	s.add(cell, lines[start:])
	if start == 0 && len(s.nb.Cells) == 1 && (!lang.Syntax.Magics || !needsIPython(lines, lang.Syntax)) {
		s.nb.Whole = cell
		cell.Source = strings.TrimRight(strings.Join(lines, "\n"), "\n") // its lines keep their numbers
	}
	s.nb.assignIDs()
	return s.nb, nil
}

func newScriptNotebook(lang *language.Language) *Notebook {
	spec := Object{"name": "kern-" + lang.Name, "display_name": lang.Title + " (kern sandbox)", "language": lang.Jupyter.Name}
	return &Notebook{Metadata: Object{"kernelspec": spec}, FromScript: true, minor: currentMinor}
}

type scriptReader struct {
	*reader
	nb       *Notebook
	language *language.Language
	jupytext bool // it wrote the script, and turned the magics into comments
}

// header reads Jupytext's front matter, and returns the index of the line after it.
func (s *scriptReader) header(lines []string) int {
	var front []string
	opened := false
	for i, line := range lines {
		text, isComment := cutComment(line)
		switch {
		case strings.TrimSpace(line) == "":
		case !isComment, !opened && i > 3:
			return 0
		case strings.TrimSpace(text) != "---":
			if opened {
				front = append(front, text)
			}
		case !opened:
			opened = true
		default:
			if s.frontMatter(strings.Join(front, "\n")) {
				return i + 1
			}
			return 0
		}
	}
	return 0
}

func (s *scriptReader) frontMatter(text string) bool {
	const maxHeader = 64 << 10
	var front struct {
		Jupyter *struct {
			Kernelspec map[string]string
			Jupytext   *struct {
				CommentMagics *bool `yaml:"comment_magics"`
			}
		}
	}
	if len(text) > maxHeader || yaml.Unmarshal([]byte(text), &front) != nil || front.Jupyter == nil {
		return false
	}
	for _, key := range []string{"name", "display_name"} {
		if value := front.Jupyter.Kernelspec[key]; value != "" {
			Child(s.nb.Metadata, "kernelspec")[key] = value
		}
	}
	if tool := front.Jupyter.Jupytext; tool != nil && s.language.Syntax.Magics && (tool.CommentMagics == nil || *tool.CommentMagics) {
		s.jupytext = true
	}
	return true
}

// add appends cell with the given lines as its source, unless it would be empty.
func (s *scriptReader) add(cell *Cell, lines []string) {
	lines = trimBlank(lines)
	var code []string
	switch magic := Text(cell.Metadata, "language"); {
	case cell.Type != Code:
		lines, code = cutProse(lines)
	case magic != "" && language.ForAlias(magic) != s.language:
		// Jupytext stores a %%bash cell as comments, with language="bash" on its marker.
		lines, code = cutProse(lines)
		lines = append([]string{strings.TrimSpace("%%" + magic + " " + Text(cell.Metadata, "magic_args"))}, lines...)
		delete(cell.Metadata, "language")
		delete(cell.Metadata, "magic_args")
	case s.jupytext:
		restoreMagics(lines, s.language.Syntax)
	}
	cell.Source = strings.Join(trimBlank(lines), "\n")
	if cell.Source != "" || len(cell.Metadata) > 0 {
		s.nb.Cells = append(s.nb.Cells, cell)
	}
	// The interpreter would run code that follows the comments of a text cell, so it runs here too.
	if len(code) > 0 {
		s.add(NewCell(Code, ""), code)
	}
}

// cutProse splits the lines of a text cell into its text, written as comments or as one block
// string, and any code after that.
func cutProse(lines []string) (prose, code []string) {
	whole := strings.Join(lines, "\n")
	for _, pair := range [...][2]string{{`"""`, `"""`}, {"'''", "'''"}, {`r"""`, `"""`}, {"r'''", "'''"}, {"/*", "*/"}} {
		if rest, ok := strings.CutPrefix(whole, pair[0]); ok {
			if text, after, ok := strings.Cut(rest, pair[1]); ok {
				return strings.Split(text, "\n"), strings.Split(strings.TrimLeft(after, " \t"), "\n")
			}
		}
	}
	for i, line := range lines {
		text, isComment := cutComment(line)
		if !isComment && strings.TrimSpace(line) != "" {
			return prose, lines[i:]
		}
		prose = append(prose, text)
	}
	return prose, nil
}

// cutComment returns the text of a comment line, in either language's style.
func cutComment(line string) (text string, ok bool) {
	for _, prefix := range [...]string{"#", "//"} {
		if text, ok := strings.CutPrefix(strings.TrimLeft(line, " \t"), prefix); ok {
			return strings.TrimPrefix(text, " "), true
		}
	}
	return line, false
}

func trimBlank(lines []string) []string {
	for len(lines) > 0 && strings.TrimSpace(lines[0]) == "" {
		lines = lines[1:]
	}
	for len(lines) > 0 && strings.TrimSpace(lines[len(lines)-1]) == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func isIndented(line string) bool {
	return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
}

// continuesBlock reports whether the next code is indented. An indented marker before such code is
// inside a block, which cannot run in pieces.
func continuesBlock(lines []string) bool {
	for _, line := range lines {
		if _, isMarker := cutMarker(line); isMarker {
			return isIndented(line)
		}
		if _, isComment := cutComment(line); !isComment && strings.TrimSpace(line) != "" {
			return isIndented(line)
		}
	}
	return false
}
