package warmbox

import (
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

func TestInterpretersRunWithTheirOwnPackages(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		python := must(FindPython(t.Context(), testenv.Python(t), ""))
		wantText(t, outputOf(t, l, commandOf(python, "-c", "import numpy,platform;print(platform.python_version())")), python.Version)
		python = must(FindPython(t.Context(), "", ""))
		wantText(t, outputOf(t, l, commandOf(python, "-c", "import platform;print(platform.python_version())")), python.Version)
		node := must(FindNode(t.Context(), testenv.Node(t), ""))
		wantText(t, outputOf(t, l, commandOf(node, "-p", "process.versions.node")), node.Version)
	})
}
