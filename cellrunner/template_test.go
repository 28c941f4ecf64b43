package cellrunner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// withModules returns a sandbox that preloads those files, which are in its .deps.
func withModules(t *testing.T, cfg config, sources map[string]string, preload ...string) *cellrunner.Sandbox {
	cfg.Preload = preload
	sandbox := open(t, cfg)
	for name, source := range sources {
		must(t, sandbox.Workspace().WriteFile(name, []byte(source)))
	}
	return sandbox
}

const stampsItsImport = "import os; imported = os.urandom(8).hex()\n"

func TestEachBoxFromATemplateHasItsOwnRandomNumbers(t *testing.T) {
	sandbox := withModules(t, builtin(t), map[string]string{".deps/dice.py": stampsItsImport + `
import numpy, random, ssl, tempfile
own, fixed = random.Random(), random.Random(1)
generator, fixed_generator = numpy.random.default_rng(), numpy.random.default_rng(1)
ssl.RAND_bytes(1); folder = tempfile.mkdtemp(); source = open(__file__)`}, "dice")
	equal(t, len(sandbox.StartTemplate(t.Context())), 0)
	const draw = seesOnlyItself + `
from dice import *
assert not hasattr(random, "mark") and os.listdir(folder) == [] and source.read(6) == "import"
random.mark = open(folder + "/mark", "w")
print(imported, fixed.random(), fixed_generator.random(), hash("seed"),
      random.random(), own.random(), numpy.random.rand(), generator.random(), ssl.RAND_bytes(8).hex(), tempfile.mktemp())`
	first, second := strings.Fields(ok(t, sandbox, draw)), strings.Fields(ok(t, sandbox, draw))
	for i := range first {
		if isShared := i < 4; isShared != (first[i] == second[i]) {
			t.Errorf("value %d is %s and then %s", i, first[i], second[i])
		}
	}
}

func TestATemplateIsRenewedAndItsBoxesGoOn(t *testing.T) {
	cfg := builtin(t)
	cfg.Prewarm = 1
	cfg.Workspace = t.TempDir()
	must(t, open(t, cfg).Workspace().WriteFile(".deps/lib.py", []byte("version = 1")))
	sandbox := withModules(t, cfg, nil, "lib")
	early, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	must(t, err)
	const version = "import sys; sys.modules['lib'].version"
	equal(t, ok(t, early, version), "1")
	equal(t, early.Status().FromTemplate, true)
	ok(t, sandbox, "open('.deps/lib.py', 'w').write('version = 22')") // in place, which leaves the folder as it was
	equal(t, ok(t, sandbox, version), "22")
	ok(t, sandbox, "open('.deps/more.pth', 'w').write('import sys; sys.early = \"lib\" not in sys.modules')")
	equal(t, ok(t, sandbox, "import sys; sys.early"), "True")
	equal(t, ok(t, early, version), "1")
	equal(t, ok(t, fork(t, early, 1)[0], version), "1")
}

func TestAModuleThatCannotSurviveAForkIsNamedAndImportedInEachBox(t *testing.T) {
	unfit := map[string][2]string{
		"threaded": {"import threading; thread = threading.Thread(target=threading.Event().wait, daemon=True); thread.start()", "starts threads"},
		"parent":   {"import subprocess; child = subprocess.Popen(['sleep', '600'])", "starts a process"},
		"sharing":  {"import mmap; memory = mmap.mmap(-1, 1)", "maps shared memory"},
		"serving":  {"import socket; server = socket.create_server(('127.0.0.1', 0))", "keeps a socket open"},
	}
	sources, names := map[string]string{".deps/fine.py": stampsItsImport, "mine.py": stampsItsImport}, []string{"fine", "mine"}
	for name, module := range unfit {
		sources[".deps/"+name+".py"], names = stampsItsImport+module[0], append(names, name)
	}
	sandbox := withModules(t, builtin(t), sources, names...)
	notes := strings.Join(sandbox.StartTemplate(t.Context()), "\n")
	contains(t, notes, "module mine is imported in each box, and not once for all, because its source is not installed")
	for name, module := range unfit {
		contains(t, notes, name+" is imported in each box, and not once for all, because it "+module[1])
	}
	show := fmt.Sprintf("import sys; assert sys.modules['threaded'].thread.is_alive()\nprint(*(sys.modules[name].imported for name in %q.split()))",
		strings.Join(names, " "))
	first, second := strings.Fields(ok(t, sandbox, show)), strings.Fields(ok(t, sandbox, show))
	for i, name := range names {
		if isShared := name == "fine"; isShared != (first[i] == second[i]) {
			t.Errorf("%s was imported as %s and then as %s", name, first[i], second[i])
		}
	}
}

func TestPreloadWorksWithoutATemplateAndNamesAMissingModule(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		k, err := withModules(t, cfg, nil, "colorsys").NewKernel(cellrunner.KernelOptions{})
		must(t, err)
		equal(t, ok(t, k, "import sys; 'colorsys' in sys.modules, 'colorsys' in dir()"), "(True, False)")
		missing := withModules(t, cfg, nil, "no_such_module")
		for range 2 { // the second box would come from a template
			wantFault(t, run(t, missing, cell{Code: "1"}), cellrunner.FaultStartupFailed, 125, "--preload names no_such_module", "ModuleNotFoundError")
		}
		cfg.Language = cellrunner.Node
		equal(t, ok(t, withModules(t, cfg, map[string]string{".deps/node_modules/early/index.js": "globalThis.early = 7"}, "early"), "early"), "7")
		wantFault(t, run(t, withModules(t, cfg, nil, "absent"), cell{Code: "1"}), cellrunner.FaultStartupFailed, 125, "--preload names absent")
	})
}

func TestSandboxesShareAnOriginsTemplateOnlyIfTheyStartAlike(t *testing.T) {
	cfg := builtin(t)
	cfg.Engine = ""
	cfg.Origin = open(t, cfg)
	const hashSeed = "import os; os.listdir(), hash('seed')"
	first := open(t, cfg)
	seed := ok(t, first, hashSeed)
	ok(t, first, "open('mine', 'w')")
	second := kernel(t, cfg)
	equal(t, ok(t, second, hashSeed), seed)
	equal(t, second.Status().Engine, warmbox.EngineBuiltin)

	withPackage := open(t, cfg)
	must(t, withPackage.Workspace().WriteFile(".deps/sitecustomize.pth", []byte("import sys; sys.mark = 1")))
	equal(t, ok(t, withPackage, "import sys; sys.mark"), "1")
	withVariable := cfg
	withVariable.CellEnv = []string{"PYTHONHASHSEED=0"}
	equal(t, ok(t, open(t, withVariable), "import sys; sys.flags.hash_randomization"), "0")

	must(t, cfg.Origin.Close())
	equal(t, ok(t, second, hashSeed), seed)
	ok(t, first, "1")
}
