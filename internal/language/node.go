package language

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
	"github.com/kern-kernel/kern-kernel/shim"
)

// Node runs JavaScript and TypeScript.
var Node = &Language{
	Name: "node", Title: "Node.js", Manual: "https://nodejs.org/api/",
	ShortTitle: "Node", Aliases: []string{"*javascript*", "js", "jslab", "node", "nodejs", "node.js", "kern-node"},
	Jupyter: Jupyter{
		Name: "javascript", MIMEType: "text/javascript", Extension: ".js", Pygments: "javascript", CodeMirror: `"javascript"`,
	},
	Extensions: []string{".js", ".mjs", ".cjs", ".ts", ".mts"},
	Shebangs:   []string{"node", "nodejs"},
	Probe:      "console.log(String(6 * 7))",
	Program:    "node",
	Installers: []string{"npm"},
	Syntax: &Syntax{
		Extensions: []string{".js", ".mjs", ".cjs"},
		Comment:    "//", BlockOpen: "/*", BlockClose: "*/", LongQuotes: []string{"`"}, RegexpLiterals: true,
		Keywords: "await break case catch class const continue debugger default delete do else enum export extends " +
			"false finally for function if import in instanceof let new null return super switch this throw true try " +
			"typeof var void while with",
		NameSymbols: "_$",
		Constants:   map[string]any{"true": true, "false": false, "null": nil},
		Assignment:  "var %s = %s;", Scalar: javaScriptScalar, Key: javaScriptKey,
	},
	Shim: &Shim{
		SizesHeap: true,
		Args: func(dir string, memory int64) []string {
			return slices.Concat(heapFlags(memory), shim.NodeFlags(), []string{dir + "/main.js"})
		},
		NullStdin: true,
	},
}

// heapFlags fits V8's heap to the box. V8 collects harder as its old space nears its size, so
// garbage stays under the limit. The young space and Node's own memory come on top, so a cell that
// keeps too much is seen by the host first: an abort by V8 could not be told from a cell's own.
func heapFlags(memory int64) []string {
	mib := memory >> 20
	return []string{
		fmt.Sprintf("--max-old-space-size=%d", mib),
		fmt.Sprintf("--max-semi-space-size=%d", min(max(mib/32, 2), 32)),
	}
}

func javaScriptScalar(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return string(pyjson.AppendString(nil, value))
	case *big.Int:
		if value.BitLen() > 53 {
			return value.String() + "n"
		}
	case float64:
		if math.IsInf(value, 0) {
			return strings.TrimPrefix(fmt.Sprint(value), "+") + "inity"
		}
	}
	return fmt.Sprint(value)
}

func javaScriptKey(name string) string {
	if name == "__proto__" { // as a plain key it would set the prototype
		return `["__proto__"]`
	}
	return javaScriptScalar(name)
}
