package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/internal/digest"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// A tool's parameters give both its schema and the check of its arguments. The check is ours because
// a model reads its messages, because models send null for an argument that they mean to omit, and
// because some clients send every argument as text.
type tool struct {
	name, title, description string
	parameters               []parameter
	effect                   effect
	online                   bool // it may reach beyond the sandbox
	output                   any  // the schema of its structured content, if it has any
	run                      func(*server, context.Context, *request) (*mcp.CallToolResult, error)
}

// effect is the most that a tool does to the sandbox's files and variables.
type effect int

const (
	changes  effect = iota // anything, and more with each call
	replaces               // something is lost, but no more by a second call
	adds
	reads
)

// placeholder is a dummy argument that some clients add to a tool that needs none.
const placeholder = "random_string"

type parameter struct {
	name, kind, description string // kind is a JSON Schema type
	required                bool
	choices                 []string
	orNumber                bool // a string that may be given as a number
	isID                    bool // of a fork, or of several, which may be given as a list
}

// request is a tool call with its arguments, of which each tool has a few.
type request struct {
	call *mcp.CallToolRequest

	Code      string   `json:"code"`
	Language  string   `json:"language"`
	TimeoutS  float64  `json:"timeout_s"`
	Ephemeral bool     `json:"ephemeral"`
	Path      string   `json:"path"`
	Content   string   `json:"content"`
	Offset    float64  `json:"offset"`
	Name      string   `json:"name"`
	Command   string   `json:"command"`
	Encoding  string   `json:"encoding"`
	First     string   `json:"first"`
	Last      string   `json:"last"`
	Cell      string   `json:"cell"`
	Action    string   `json:"action"`
	CellType  string   `json:"cell_type"`
	Source    *string  `json:"source"`
	Count     *float64 `json:"count"`
	Fork      string   `json:"fork"`
	Forks     string   `json:"forks"`
	Keep      string   `json:"keep"`
}

func (t tool) describe() *mcp.Tool {
	properties := map[string]any{}
	schema := map[string]any{"type": "object", "properties": properties, "additionalProperties": false}
	var required []string
	for _, p := range t.parameters {
		property := map[string]any{"type": p.kind, "description": p.description}
		if p.choices != nil {
			property["enum"] = p.choices
		}
		properties[p.name] = property
		if p.required {
			required = append(required, p.name)
			schema["required"] = required
		}
	}
	hints := &mcp.ToolAnnotations{
		Title: t.title, ReadOnlyHint: t.effect == reads, DestructiveHint: new(t.effect <= replaces),
		IdempotentHint: t.effect == replaces || t.effect == reads, OpenWorldHint: &t.online,
	}
	return &mcp.Tool{Name: t.name, Title: t.title, Description: t.description, InputSchema: schema, OutputSchema: t.output, Annotations: hints}
}

// handler reports every failure as a tool's error, which the model sees, and not as the protocol's.
func (s *server) handler(t tool) mcp.ToolHandler {
	return func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var result *mcp.CallToolResult
		r, err := t.parse(call.Params.Arguments)
		if err == nil {
			r.call = call
			result, err = t.run(s, ctx, r)
		}
		if err != nil {
			s.target.Refused(t.name, err)
			result = textResult(digest.Shorten(err.Error(), digest.MaxNote))
			result.IsError = true
		}
		return result, nil
	}
}

func (t tool) parse(arguments json.RawMessage) (*request, error) {
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	var given map[string]any
	if json.Unmarshal(arguments, &given) != nil {
		return nil, errors.New("the arguments must be a JSON object, with no number out of range")
	}
	var names []string
	for _, p := range t.parameters {
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) && (name != placeholder || len(names) > 1) {
			return nil, fmt.Errorf("%s has no argument %.80q; it takes %s", t.name, name, strings.Join(names, ", "))
		}
	}
	for _, p := range t.parameters {
		given[p.name] = p.convert(given[p.name])
		if err := p.check(given[p.name]); err != nil {
			return nil, fmt.Errorf("%s: %q %w", t.name, p.name, err)
		}
	}
	converted, err := jsonio.Marshal(given)
	if err != nil {
		return nil, err
	}
	r := &request{}
	return r, json.Unmarshal(converted, r)
}

// convert returns the value that was meant by one of another type, or else value itself.
func (p parameter) convert(value any) any {
	if number, ok := value.(float64); ok && p.orNumber {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	if list, ok := value.([]any); ok && p.isID {
		return strings.Trim(fmt.Sprint(list), "[]")
	}
	text, ok := value.(string)
	if !ok || p.kind == "string" && p.choices == nil && !p.isID {
		return value
	}
	text = strings.ToLower(strings.TrimSpace(text))
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case text == "" || text == "null":
		return nil
	case p.kind == "number" && err == nil && !math.IsInf(number, 0) && !math.IsNaN(number):
		return number
	case p.kind == "boolean" && (text == "true" || text == "false"):
		return text == "true"
	case slices.Contains(p.choices, text), p.isID:
		return text
	}
	return value
}

func (p parameter) check(value any) error {
	var fits bool
	switch value := value.(type) {
	case nil:
		if p.required {
			return errors.New("is required")
		}
		return nil
	case string:
		if p.choices != nil && !slices.Contains(p.choices, value) {
			return fmt.Errorf("is %.80q; use one of %s", value, strings.Join(p.choices, ", "))
		}
		fits = p.kind == "string"
	case float64:
		fits = p.kind == "number"
		if fits && value < 0 {
			return errors.New("must not be negative")
		}
	case bool:
		fits = p.kind == "boolean"
	}
	if !fits {
		return fmt.Errorf("must be a %s", p.kind)
	}
	return nil
}
