package project

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/BurntSushi/toml"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
)

// maxFile is more than a person would read before trusting it.
const maxFile = 64 << 10

const allowKey = "allow"

// Setting is one value of a box flag. A list gives one Setting for each item.
type Setting struct{ Name, Value string }

// file is a kern-kernel.toml that has been read and checked.
type file struct {
	path     string
	raw      []byte
	text     string
	settings []Setting
	grants   []grant.Grant // with absolute paths
}

// lineError is a fault in the file, with its fix.
type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

// readFile returns nil if dir has no such file.
func readFile(dir string, check func(Setting) error) (*file, error) {
	f := &file{path: filepath.Join(dir, grant.ProjectFile)}
	err := f.read()
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = f.parse(check)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return f, nil
}

// read takes only a regular file. A cell could leave a pipe, or a link to a secret that an error would quote.
func (f *file) read() error {
	opened, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return errors.New("it is a link; put the file itself there")
	} else if err != nil {
		return errors.Unwrap(err)
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; remove it")
	}
	f.raw, err = io.ReadAll(io.LimitReader(opened, maxFile+1))
	if err != nil {
		return err
	}
	if len(f.raw) > maxFile {
		return errors.New("it is larger than 64 KiB; keep only settings in it")
	}
	text, _, err := textfile.Decode(f.raw)
	f.text = textfile.Newlines(text)
	return err
}

func (f *file) parse(check func(Setting) error) error {
	if err := textfile.CheckConflict(f.text); err != nil {
		return err
	}
	var values map[string]any
	meta, err := toml.Decode(f.text, &values)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return lineError{syntax.Position.Line, fmt.Errorf(`%.200s. Write each setting once, as name = "value" or `+
			`allow = ["project", "read=/data"], with straight quotes`, showable(syntax.Message))}
	} else if err != nil {
		return err
	}
	for _, key := range meta.Keys() {
		line := f.find(1, `^[\s\["']*`+regexp.QuoteMeta(key[0]))
		items, isList := values[key[0]].([]any)
		if !isList {
			items = []any{values[key[0]]}
		}
		for _, item := range items {
			value, err := textOf(item)
			if err == nil {
				line = f.find(line, `^[^#]*`+regexp.QuoteMeta(value))
				err = f.add(Setting{strings.ReplaceAll(strings.TrimLeft(strings.ToLower(key[0]), "-"), "_", "-"), value}, check)
			}
			if err != nil {
				return lineError{line, err}
			}
		}
	}
	return nil
}

func (f *file) add(s Setting, check func(Setting) error) error {
	if s.Name == allowKey {
		g, err := grant.Parse(s.Value)
		f.grants = append(f.grants, g.From(filepath.Dir(f.path)))
		return err
	}
	f.settings = append(f.settings, s)
	return check(s)
}

func textOf(value any) (string, error) {
	switch value := value.(type) {
	case string:
		return value, nil
	case bool, int64:
		return fmt.Sprint(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	}
	return "", errors.New(`a value must be text, a number, true or false, or a list of those; the file has no [tables], ` +
		`and variables are set as env = ["NAME=value"]`)
}

// find returns the first line that matches pattern, counting from from, or else from itself.
// The TOML library gives positions only for faults of syntax.
func (f *file) find(from int, pattern string) int {
	matcher, err := regexp.Compile(pattern)
	for i, line := range strings.Split(f.text, "\n")[from-1:] {
		if err == nil && matcher.MatchString(line) {
			return from + i
		}
	}
	return from
}

// showable escapes whatever could hide or disguise a part of text.
func showable(text string) string {
	if grant.IsShowable(text) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

// Suggest words the lines of the project's file that would make grants, which are in the form of --allow.
// Paths inside the project are made relative, so that the file can be committed.
func (p *Project) Suggest(grants []string) string {
	dir := p.root.Dir
	lines := fmt.Appendf(nil, "To allow what the sandbox refused, put this in %s and run `kern-kernel trust` there:\n%s = [\n",
		filepath.Join(dir, grant.ProjectFile), allowKey)
	for _, text := range grants {
		kind, value, _ := strings.Cut(text, "=")
		if inside, ok := strings.CutPrefix(value, dir+"/"); ok && !strings.HasPrefix(inside, "~") {
			text = kind + "=" + inside
		}
		lines = append(jsonio.AppendString(append(lines, "  "...), text), ",\n"...) // a JSON string is a TOML string
	}
	return string(lines) + "]"
}
