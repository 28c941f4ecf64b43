package cellrunner_test

import (
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func TestCellsRunInAnImage(t *testing.T) {
	t.Setenv("KERN_BIN", testenv.Kern(t))
	cfg := config{Engine: warmbox.EngineKern, Image: testenv.PythonImage(t), Timeout: patience, Rollback: true, Commands: true}
	cfg.Setup = "echo 'SIX = 6' > .deps/installed.py" // the image has no coreutils
	k := kernel(t, cfg)
	equal(t, ok(t, k, "import installed, os\nn = installed.SIX\n'"+testenv.ImageMarker+"' in os.environ, os.path.exists('/usr/bin/ls')"), "(True, False)")
	wantError(t, run(t, k, cell{Code: "n = 0\nos.abort()"}), "InterpreterDied", 134, "rolled back")
	equal(t, ok(t, k, "n * 7"), "42")
	contains(t, ok(t, k, "%kern status"), "with image "+cfg.Image, "python 3.")
	equal(t, run(t, k, cell{Language: cellrunner.Bash, Code: "echo $((6 * 7))", Ephemeral: true}).Stdout, "42\n")
	run(t, k, bash("n=6; builtin exit"))
	equal(t, run(t, k, bash("echo $((n * 7))")).Stdout, "42\n")
	equal(t, sh(t, k, "[[ -v "+testenv.ImageMarker+" ]] && python3 -c 'import installed; print(installed.SIX)'"), "6\n")
	wantFault(t, run(t, k, cell{Language: cellrunner.Node, Code: "1"}), cellrunner.FaultStartupFailed, 125, "node")
}
