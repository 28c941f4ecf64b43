package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"kern-kernel": main}) }

// TestScripts runs each file of testdata/script against the real entry point, as a process.
func TestScripts(t *testing.T) {
	cache, data := t.TempDir(), t.TempDir()
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			// Both are outside $WORK, which scripts use as a workspace.
			home, tmp := t.TempDir(), t.TempDir()
			python, node := testenv.Python(t), testenv.Node(t)
			env.Vars = append(env.Vars,
				"HOME="+home, "TMPDIR="+tmp, "XDG_CACHE_HOME="+cache, "XDG_DATA_HOME="+data, "GORACE=atexit_sleep_ms=0",
				"PYTHON="+python, "NODE="+node, "KERN_BIN="+testenv.Kern(t), "EXAMPLES="+filepath.Join(testenv.Root(), "examples"),
				"PATH="+filepath.Dir(python)+":"+filepath.Dir(node)+":"+env.Getenv("PATH"))
			return os.Remove(filepath.Join(env.WorkDir, ".tmp"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status},
	})
}

// status runs a program, and checks its exit code: status CODE PROGRAM ARG...
func status(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status CODE PROGRAM ARG...")
	}
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
