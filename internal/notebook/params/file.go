package params

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
	"github.com/kern-kernel/kern-kernel/internal/textfile"
)

const (
	// MaxFileSize is the size in bytes of the largest file that should be given to AddFile.
	MaxFileSize = 8 << 20

	// maxYAML is lower, since the YAML parser can take over a hundred times a text's size in memory.
	maxYAML = 2 << 20
	// maxExpanded bounds the size of the values once YAML's aliases are written out.
	maxExpanded = 16 << 20
	valueCost   = 16
	// maxDepth stays below the nesting at which Python's own parser gives up.
	maxDepth = 90

	noBreakSpace = "\u00a0"
)

// AddFile reads the content of a JSON or YAML file that maps names to values. Warnings start with
// the file's name.
func (s *Set) AddFile(name string, data []byte) error {
	text, note, err := textfile.Decode(data)
	if err != nil {
		return err
	}
	f := &fileReader{set: s, name: name}
	if note != "" {
		f.warnf("%s", note)
	}
	value, err := f.parse(textfile.Newlines(text))
	if err != nil {
		if conflict := textfile.CheckConflict(text); conflict != nil {
			return conflict
		}
		return err
	}
	members, ok := value.(pyjson.Members)
	if !ok && value != nil {
		return errors.New(`it must map names to values, as in "alpha: 0.5" (with the space) or {"alpha": 0.5}`)
	}
	if len(members) == 0 {
		f.warnf("it has no parameters")
	}
	for _, m := range members {
		if err := s.put(m.Name, m.Value); err != nil {
			return err
		}
	}
	return nil
}

type fileReader struct {
	set      *Set
	name     string
	expanded int
	warned   int
}

func (f *fileReader) warnf(format string, args ...any) {
	const maxWarnings = 20
	f.warned++
	if f.warned <= maxWarnings {
		f.set.Warn(f.name + ": " + fmt.Sprintf(format, args...))
	}
}

// parse reads JSON as JSON. A .json file is never read as YAML, which would take a slip such as a
// missing comma for part of a value.
func (f *fileReader) parse(text string) (any, error) {
	value, err := pyjson.ParseSettings(text)
	if err == nil {
		return f.fromJSON(value, 0)
	}
	if _, ok := errors.AsType[pyjson.LimitError](err); ok {
		return nil, tooDeep()
	}
	if strings.EqualFold(filepath.Ext(f.name), ".json") && strings.TrimSpace(text) != "" {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	if len(text) > maxYAML {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB for YAML; use JSON, or keep bulk data in a file that a cell reads", maxYAML>>20)
	}
	var first any
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return first, nil
		} else if err != nil {
			return nil, explainBadYAML(text, err)
		}
		value, err := f.fromYAML(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case value != nil && first != nil:
			return nil, fmt.Errorf("line %d starts a second YAML document; give each its own file", document.Line)
		case value != nil:
			first = value
		}
	}
}

func explainBadYAML(text string, err error) error {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return tooDeep()
	}
	hint := ""
	if strings.Contains(text, "\n\t") {
		hint = " (YAML is indented with spaces, not tabs)"
	} else if i := strings.Index(text, noBreakSpace); i >= 0 {
		hint = fmt.Sprintf(" (line %d has a no-break space, which YAML does not take for a space)", textfile.Line(text, i))
	}
	return fmt.Errorf("it is not valid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), hint)
}

func tooDeep() error {
	return fmt.Errorf("its values nest more than %d deep, which is the limit", maxDepth)
}

func (f *fileReader) fromJSON(value any, depth int) (_ any, err error) {
	if depth > maxDepth {
		return nil, tooDeep()
	}
	switch value := value.(type) {
	case pyjson.Number:
		if number := decimal(string(value)); number != nil {
			return number, nil
		}
		return nil, fmt.Errorf("the number %.30s is too large; put it in quotes to pass it as text", value)
	case []any:
		for i := range value {
			value[i], err = f.fromJSON(value[i], depth+1)
			if err != nil {
				return nil, err
			}
		}
	case pyjson.Members:
		var object mapping
		for _, m := range value {
			m.Value, err = f.fromJSON(m.Value, depth+1)
			if err != nil {
				return nil, err
			}
			if _, repeated := object.index[m.Name]; repeated {
				f.warnf("%q is given twice, and the later value counts", m.Name)
			}
			object.set(m.Name, m.Value)
		}
		return object.members, nil
	}
	return value, nil
}

func (f *fileReader) fromYAML(node *yaml.Node, depth int) (_ any, err error) {
	if depth > maxDepth {
		return nil, tooDeep()
	}
	f.expanded += valueCost + len(node.Value)
	if f.expanded > maxExpanded {
		return nil, fmt.Errorf("its values expand to more than %d MiB, which is the limit", maxExpanded>>20)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return f.fromYAML(node.Alias, depth+1)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i], err = f.fromYAML(item, depth+1)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case yaml.MappingNode:
		return f.yamlMapping(node, depth)
	default:
		return f.yamlScalar(node)
	}
}

func (f *fileReader) yamlMapping(node *yaml.Node, depth int) (any, error) {
	var object mapping
	own := map[string]bool{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		name := node.Content[i]
		if name.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be a name; put text with braces or brackets in quotes", name.Line)
		}
		f.expanded += len(name.Value)
		value, err := f.fromYAML(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if name.Tag == "!!merge" {
			if !merge(&object, value) {
				return nil, fmt.Errorf("line %d: << takes a mapping or a list of mappings", name.Line)
			}
			continue
		}
		if own[name.Value] {
			f.warnf("line %d: %q is given twice, and the later value counts", name.Line, name.Value)
		}
		own[name.Value] = true
		object.set(name.Value, value)
	}
	return object.members, nil
}

// merge adds to object the members of YAML's << that it does not have.
func merge(object *mapping, value any) bool {
	sources, ok := value.([]any)
	if !ok {
		sources = []any{value}
	}
	for _, source := range sources {
		members, ok := source.(pyjson.Members)
		if !ok {
			return false
		}
		for _, m := range members {
			if _, has := object.index[m.Name]; !has {
				object.set(m.Name, m.Value)
			}
		}
	}
	return true
}

func (f *fileReader) yamlScalar(node *yaml.Node) (any, error) {
	text := node.Value
	if node.Style&yaml.TaggedStyle != 0 {
		return taggedScalar(node)
	}
	if node.Style != 0 {
		return text, nil
	}
	value := plainScalar(text)
	switch {
	case isNumber(value) && hasLeadingZero(text), text == "NO":
		f.warnf("line %d: YAML reads %s as %s; put it in quotes to pass it as text", node.Line, text, f.set.literal(value))
	case strings.Contains(text, ":"+noBreakSpace), strings.Contains(text, "-"+noBreakSpace), strings.Trim(text, noBreakSpace) != text:
		f.warnf("line %d: %.40q is text, because YAML does not take a no-break space for a space", node.Line, text)
	case text == "None":
		f.warnf("line %d: None is text in YAML; write null for no value", node.Line)
	case strings.HasPrefix(text, "“"), strings.HasPrefix(text, "‘"):
		f.warnf("line %d: the curly quotes of %.40s are part of the value; YAML's quotes are straight", node.Line, text)
	}
	return value, nil
}

func taggedScalar(node *yaml.Node) (any, error) {
	switch value := plainScalar(node.Value); node.Tag {
	case "!!str", "!!timestamp":
		return node.Value, nil
	case "!!int", "!!bool", "!!null", "!!float":
		if n, ok := value.(*big.Int); ok && node.Tag == "!!float" {
			value, _ = n.Float64()
		}
		if _, isText := value.(string); !isText {
			return value, nil
		}
	}
	return nil, fmt.Errorf("line %d: cannot read %.40q as %s; write a plain value", node.Line, node.Value, node.Tag)
}
