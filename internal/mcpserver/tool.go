package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A tool's parameters give both its schema and the check of its arguments. The check is ours because
// a model reads its messages, and because models send null for an argument that they mean to omit.
type tool struct {
	name, description string
	parameters        []parameter
	readOnly          bool
	run               func(context.Context, *request) (*mcp.CallToolResult, error)
}

// placeholder is a dummy argument that some clients add to a tool that has none.
const placeholder = "random_string"

type parameter struct {
	name, kind, description string // kind is a JSON Schema type
	required                bool
	choices                 []string
}

// request is a tool call with its arguments, of which each tool has a few.
type request struct {
	call *mcp.CallToolRequest

	Code      string  `json:"code"`
	Language  string  `json:"language"`
	TimeoutS  float64 `json:"timeout_s"`
	Ephemeral bool    `json:"ephemeral"`
	Path      string  `json:"path"`
	Content   string  `json:"content"`
	Offset    float64 `json:"offset"`
	Name      string  `json:"name"`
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
	return &mcp.Tool{Name: t.name, Description: t.description, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.readOnly}}
}

// call reports every failure as a tool's error, which the model sees, and not as the protocol's.
func (t tool) call(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var result *mcp.CallToolResult
	r, err := t.parse(call.Params.Arguments)
	if err == nil {
		r.call = call
		result, err = t.run(ctx, r)
	}
	if err != nil {
		result = textResult(shorten(err.Error(), maxNote))
		result.IsError = true
	}
	return result, nil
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
		if len(names) == 0 {
			if name == placeholder {
				continue
			}
			return nil, fmt.Errorf("%s takes no arguments, but was given %.80q", t.name, name)
		}
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s has no argument %.80q; it takes %s", t.name, name, strings.Join(names, ", "))
		}
	}
	for _, p := range t.parameters {
		if err := p.check(given[p.name]); err != nil {
			return nil, fmt.Errorf("%s: %q %w", t.name, p.name, err)
		}
	}
	r := &request{}
	return r, json.Unmarshal(arguments, r)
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
