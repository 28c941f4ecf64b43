// Package architecture_test keeps the source to the rules in docs/architecture.md.
package architecture_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

const module = "github.com/kern-kernel/kern-kernel/"

// layers lists every package, from the top down. A package imports only from lower layers.
var layers = [][]string{
	// Programs.
	{"cmd/kern-kernel", "cmd/kern-router", "bench", "bench/load", "bench/router", "tests/architecture"},
	// Front doors, and the work of the other commands.
	{
		"web", "internal/zmqkernel", "internal/repl", "internal/notebook/runfiles",
		"internal/doctor", "internal/install", "internal/snapshotfile",
	},
	{"internal/mcpserver", "internal/link"},
	{"internal/pool", "internal/notebook/runner", "internal/notebookdir", "internal/project"},
	{"internal/jupyter"},
	{"internal/digest"},
	{"internal/cellrequest", "internal/scriptfile", "internal/term/termout"},

	{"cellrunner"},
	{"cellrunner/internal/supply", "cellrunner/internal/hint"},
	{"cellrunner/internal/interp", "cellrunner/internal/directive", "cellrunner/internal/install", "cellrunner/internal/outfilter"},

	{"warmbox"},
	{"warmbox/internal/engine", "warmbox/internal/gateway", "warmbox/internal/snapshot", "warmbox/internal/gpu", "warmbox/internal/settings"},
	{"warmbox/internal/plan"},
	{"warmbox/internal/throwaway"},
	{"warmbox/internal/watch", "warmbox/internal/workspace"},
	{"warmbox/internal/cgroup", "warmbox/internal/interpreter", "warmbox/internal/egress", "warmbox/internal/join", "warmbox/internal/private"},
	{"warmbox/internal/access", "warmbox/internal/layout", "warmbox/internal/foldermode", "warmbox/internal/gate", "warmbox/internal/treecopy"},
	{"warmbox/internal/hostfs"},
	{"warmbox/internal/reaper", "warmbox/internal/filter", "warmbox/internal/supervisor", "warmbox/internal/parse", "warmbox/internal/boxtest"},
	{"warmbox/internal/script"},

	// From here down, nothing knows of a box.
	{"internal/router", "internal/router/kube"},
	{"internal/router/fleet"},
	{"internal/store", "internal/users", "internal/audit", "internal/channels", "internal/notebook/params", "internal/notebook/report"},
	{"kernelproto", "kernelspec", "internal/notebook"},
	{"internal/language", "internal/grant", "internal/installenv"},
	{"shim", "internal/testenv", "internal/wiretest"},
	{
		"bench/internal/lean", "internal/atomicfile", "internal/browserlib", "internal/hostdirs", "internal/hostpath", "internal/htmltree",
		"internal/jsonio", "internal/lines", "internal/markdown", "internal/metrics", "internal/names",
		"internal/outfile", "internal/portproxy", "internal/pyjson", "internal/ratelog", "internal/shimlink", "internal/signals",
		"internal/spares", "internal/stall", "internal/term/ansi", "internal/term/lineedit", "internal/textfile",
		"internal/pod", "internal/units", "internal/usage", "internal/clusterapi", "internal/secretargs",
	},
	{"internal/quickcall", "internal/duplex"},
}

// strangers lists what a package must not reach even through another, though it lies lower.
var strangers = map[string][]string{
	"cellrunner":         {"kernelproto", "internal/notebook", "net/http"},
	"warmbox":            {"kernelproto", "internal/language", "internal/shimlink", "shim"},
	"kernelproto":        {"internal/language"},
	"internal/jupyter":   {"internal/channels"},
	"internal/repl":      {"kernelproto"},
	"internal/mcpserver": {"kernelproto"},
	"cmd/kern-router":    {"cellrunner", "warmbox"},
}

// soleImporters lists the packages that only one other may import.
var soleImporters = map[string]string{
	"internal/shimlink": "cellrunner/internal/interp",
}

// listPackages maps each package of the module to a field of `go list`, which holds import paths.
func listPackages(t *testing.T, field string) map[string][]string {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...")
	list.Dir = testenv.Root()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(output), module, "")) {
		names := strings.Fields(line)
		packages[names[0]] = names[1:]
	}
	return packages
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
}

func TestImportsPointDown(t *testing.T) {
	packages := listPackages(t, "Imports")
	for _, name := range slices.Concat(layers...) {
		if _, exists := packages[name]; !exists {
			t.Errorf("%s is in a layer, but does not exist", name)
		}
	}
	for name, imports := range packages {
		if layerOf(name) < 0 {
			t.Errorf("%s is in no layer; add it to one", name)
		}
		for _, imported := range imports {
			if at := layerOf(imported); at >= 0 && at <= layerOf(name) {
				t.Errorf("%s imports %s, which is not in a lower layer", name, imported)
			}
			if only, ok := soleImporters[imported]; ok && name != only {
				t.Errorf("%s imports %s, which is for %s alone", name, imported, only)
			}
		}
	}
}

func TestPackagesKeepApart(t *testing.T) {
	packages := listPackages(t, "Deps")
	for name, unwanted := range strangers {
		if len(packages[name]) == 0 {
			t.Errorf("%s does not exist", name)
		}
		for _, stranger := range unwanted {
			if slices.Contains(packages[name], stranger) {
				t.Errorf("%s depends on %s", name, stranger)
			}
		}
	}
}

// Every box starts kern-kernel as its first process, and would pay for client-go's initialisers.
func TestOnlyTheRouterLinksKubernetes(t *testing.T) {
	packages := listPackages(t, "Deps")
	if !slices.Contains(packages["cmd/kern-router"], "k8s.io/client-go/tools/cache") {
		t.Error("cmd/kern-router does not link client-go, so this test sees nothing")
	}
	for _, name := range packages["cmd/kern-kernel"] {
		if strings.Contains(name, "k8s.io/") || strings.HasPrefix(name, "internal/router") {
			t.Errorf("cmd/kern-kernel links %s", name)
		}
	}
}
