package termout

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func bundle(pairs ...string) cellrunner.Bundle {
	b := cellrunner.Bundle{}
	for i := 0; i < len(pairs); i += 2 {
		b[pairs[i]], _ = json.Marshal(pairs[i+1])
	}
	return b
}

func TestText(t *testing.T) {
	const label = "<Thing at 0x1>"
	const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
	for want, b := range map[string]cellrunner.Bundle{
		"   a\n0  1":                        bundle("text/plain", "   a\n0  1", "text/html", "<table></table>"),
		"[picture: image/png, 1×1, 0.1 kB]": bundle("text/plain", "<Figure size 1x1>", "image/png", png),
		"**a**":                             bundle("text/plain", label, "text/markdown", "**a**"),
		label:                               bundle("text/plain", label, "text/html", "<script>draw()</script>"),
		"[application/pdf]":                 bundle("application/pdf", "AAAA"),
		"Title\na & b":                      bundle("text/html", "<style>p {}</style><h1>Title</h1>a &amp;\n <b>b</b>"),
		"city    n\n----  ---\n東京    5\n      120": bundle("text/plain", label, "text/html",
			"<table><tr><th>city<th>n<tr><td rowspan=2>東京<td>5<tr><td>120</table>"),
	} {
		if got := Text(b); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestOffATerminal(t *testing.T) {
	var stdout, stderr strings.Builder
	p := New(&stdout, &stderr)
	p.SetStatus("50%")
	for _, e := range []cellrunner.Event{
		{Kind: cellrunner.EventStdout, Text: "\x1b[31ma\x1b[2J\x1b[6n\x1b]52;c;"},
		{Kind: cellrunner.EventStdout, Text: "aGk=\ab"},
		{Kind: cellrunner.EventDisplay, DisplayID: "d", Data: bundle("text/plain", "step 0\x1b]0;title\a")},
		{Kind: cellrunner.EventUpdate, DisplayID: "d", Data: bundle("text/plain", "step 1")},
		{Kind: cellrunner.EventUpdate, DisplayID: "d", Data: bundle("text/plain", "step 2")},
		{Kind: cellrunner.EventStderr, Text: "warning"},
		{Kind: cellrunner.EventError, Error: &cellrunner.CellError{Traceback: []string{"\x1b[31mTrace", "Error"}}},
	} {
		p.Event(e)
	}
	p.Flush()
	if stdout.String() != "\x1b[31mab\nstep 0\nstep 2\n" || stderr.String() != "warning\nTrace\nError\n" {
		t.Errorf("stdout %q, stderr %q", &stdout, &stderr)
	}
}

func TestStatusStaysBelowTheOutput(t *testing.T) {
	var screen strings.Builder
	p := &Printer{out: stream{w: &screen, terminal: true}, err: stream{w: &screen, terminal: true}}
	p.SetStatus("bar")
	p.Event(cellrunner.Event{Kind: cellrunner.EventStdout, Text: "\x1b[8mhalf"})
	p.SetStatus("later")
	p.Event(cellrunner.Event{Kind: cellrunner.EventStdout, Text: " whole\n"})
	p.SetStatus("")
	p.Flush()
	if want := "bar\r" + eraseLine + "\x1b[8mhalf whole\nlater\r" + eraseLine + resetStyle; screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}
