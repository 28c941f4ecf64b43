package language

import (
	"fmt"
	"slices"

	"github.com/kern-kernel/kern-kernel/shim"
)

// Node runs JavaScript and TypeScript.
var Node = &Language{
	Name: "node", Title: "Node.js", Manual: "https://nodejs.org/api/",
	Jupyter: Jupyter{
		Name: "javascript", MIMEType: "text/javascript", Extension: ".js", Pygments: "javascript", CodeMirror: `"javascript"`,
	},
	Extensions: []string{".js", ".mjs", ".cjs", ".ts", ".mts"},
	Shebangs:   []string{"node", "nodejs"},
	Probe:      "console.log(String(6 * 7))",
	Program:    "node",
	Shim: &Shim{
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
