package cellrunner_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func bash(code string) cell { return cell{Code: code, Language: cellrunner.Bash} }

func TestTheShellOutlastsItsCells(t *testing.T) {
	cfg := builtin(t)
	cfg.Commands, cfg.Language, cfg.MaxOutput = true, cellrunner.Bash, 1<<20
	k := kernel(t, cfg)
	ok(t, k, `mkdir d; cd d; mkfifo f; export E=1; declare -A m=([k]='a b'); f() { echo "$PWD $E ${m[k]}"; }; sleep 1000 & job=$!`)
	intact := func(after string) {
		t.Helper()
		if r := run(t, k, bash("set +eu; f; printenv E; kill -0 $job")); r.Stdout != "/workspace/d 1 a b\n1\n" || !r.Success || r.StateLost {
			t.Fatalf("after %s: %s", after, describe(r))
		}
	}
	for _, c := range []struct {
		code, stdout, stderr string
		exitCode             int
	}{
		{"printf 'no newline'; printf é >&2", "no newline", "é", 0},
		{`printf 'a\0\377b'`, "a\x00\uFFFDb", "", 0},
		{"echo \"it's\" 'a!b' \\\\ '\xff'", "it's a!b \\ \uFFFD\n", "", 0},
		{"echo a; exit 3; echo b", "a\n", "", 3},
		{"g() { for i in 1 2; do exit 4; done; }; g; echo b", "", "", 4},
		{"(exit 5); echo $?; false; exit", "5\n", "", 1},
		{"return 6", "", "", 6},
		{"set -e; false || echo a; g() { false; echo b; }; g; echo c", "a\n", "", 1},
		{"jobs", "[1]+  Running                 sleep 1000 &\n", "", 0},
		{"if then", "", "syntax error", 2},
		{"echo 'open", "", "unexpected EOF", 2},
		{"cat <<END\nopen", "open\n", "here-document", 0},
		{"read line; cat; echo $?", "0\n", "", 0},
		{"exec >out 2>&1; echo hidden", "", "", 0},
		{"exec 3>three <&- >&-", "", "", 0},
		{"echo 3 >&3; cat out three; exec 3>&-", "hidden\n3\n", "", 0},
		{"PS1=a PROMPT_COMMAND='echo b' TMOUT=1; alias l='echo c'\nl", "c\n", "", 0},
		{"set -a; shopt -s nocasematch; false; echo a", "a\n", "", 0},
		{"v=1; printenv v; env | grep -c __kern_; set +a; : " + strings.Repeat("x", 300_000), "1\n0\n", "", 0},
		// These end bash itself, and the next one takes over.
		{"set -eu; echo $missing\necho b", "", "unbound variable", 1},
		{"set -e\nif then", "", "syntax error", 2},
		{"set -e; trap 'echo failed' ERR; false; echo b", "failed\n", "", 1},
		{"builtin exit 7", "", "", 7},
	} {
		r := run(t, k, bash(c.code))
		stderrFits := strings.Contains(r.Stderr, c.stderr) && (c.stderr != "" || r.Stderr == "")
		if r.Stdout != c.stdout || !stderrFits || r.ExitCode != c.exitCode || r.StateLost || r.Fault != nil {
			t.Errorf("%.80s: %s", c.code, describe(r))
		}
		intact(c.code)
	}
	equal(t, run(t, k, bash("head -c 3000000 /dev/zero")).Truncated, true)

	for _, code := range []string{
		"while :; do :; done", "read line <>f", "cat f", "sleep 100 & wait", "x=$(sleep 100)", "trap '' INT; (setsid sleep 100 &); sleep 100", "while :; do sleep 100; done",
	} {
		c := bash("echo\n" + code + "\necho went on")
		c.OnEvent = whenPrinted(k.Interrupt)
		r := run(t, k, c)
		wantError(t, r, "KeyboardInterrupt", 130)
		equal(t, code+r.Stdout, code+"\n")
		intact(code)
	}
	wantFault(t, run(t, k, bash("%%kern timeout=200ms\nset -e; sleep 100 & while :; do :; done")), cellrunner.FaultTimeout, 124, "variables and workspace files are kept")
	intact("a timeout")
	equal(t, ok(t, k, sleepers), "1\n")

	for text, want := range map[string]string{"é; cat ou": "[out] 7", "echo $jo": "[job] 6", "ls ../": "[../d/] 3", "a | mkfif": "[mkfifo] 4"} {
		found, err := k.Complete(t.Context(), text, 100)
		must(t, err)
		equal(t, fmt.Sprint(found.Matches, found.Start), want)
	}
	for code, want := range map[string]string{"ls": "complete", "for i in 1; do": "incomplete", "cat <<E": "incomplete", "done": "invalid"} {
		found, err := k.IsComplete(t.Context(), code)
		must(t, err)
		equal(t, found.Status, want)
	}

	r := run(t, k, bash("exec echo replaced"))
	equal(t, fmt.Sprint(r.Stdout, r.StateLost, r.ExitCode), "replaced\ntrue 0")
	equal(t, ok(t, k, "x=1; echo $PWD$E"), "/workspace\n")
	// Neither half of a saved state nor what a child saves is taken for the shell's last state.
	for _, code := range []string{`__kern_save | head -c -20 >"$__kern_saved"`, "(__kern_exiting)"} {
		equal(t, run(t, k, bash("x=2; "+code+"; exec true")).StateLost, true)
		equal(t, ok(t, k, "echo $PWD$x; x=1"), "/workspace\n")
	}
	must(t, k.Restart(t.Context()))
	equal(t, ok(t, k, "echo $x; "+sleepers), "\n0\n")
}

func TestTheShellIsInTheKernelsBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		cfg.Commands, cfg.Memory = true, 150<<20
		k := kernel(t, cfg)
		ok(t, k, "x = open('/tmp/x', 'w').write('shared')\n%kern checkpoint a")
		equal(t, run(t, k, bash("y=1; cat /tmp/x")).Stdout, "shared")
		equal(t, run(t, k, bash("%%kern ephemeral\necho $y; ls /tmp")).Stdout, "\n"+inNewTmp("%s\n"))
		late := bash("sleep 100")
		late.Timeout = 100 * time.Millisecond
		wantFault(t, run(t, k, late), cellrunner.FaultTimeout, 124)
		equal(t, run(t, k, bash("echo $y")).Stdout+ok(t, k, "x"), "1\n6")

		ok(t, k, "%kern rollback a")
		r := run(t, k, bash("echo $y"))
		equal(t, fmt.Sprint(r.Stdout, r.StateLost), "\ntrue")
		r = run(t, k, bash(fmt.Sprintf("python - <<'END'\n%s\nEND", hog)))
		wantFault(t, r, cellrunner.FaultOOM, 137, "variables are gone")
		r = run(t, k, bash("echo again"))
		equal(t, fmt.Sprint(r.Stdout, r.StateLost), "again\nfalse")
	})
}
