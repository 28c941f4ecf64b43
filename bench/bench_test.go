package main

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

// This checks answers and never speed. The row needs no peer, and runs both languages over ZeroMQ.
func TestTheQuickestRowGetsRightAnswers(t *testing.T) {
	o := options{root: testenv.Root(), binary: filepath.Join(t.TempDir(), "kern-kernel"), only: "node", quick: true}
	build := exec.Command("go", "build", "-trimpath", "-o", o.binary, "../cmd/kern-kernel")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var out strings.Builder
	if err := benchmark(t.Context(), o, &out); err != nil || !strings.Contains(out.String(), "Small cell over ZeroMQ, Node") {
		t.Fatalf("%v\n%s", err, &out)
	}
}

func TestSummarise(t *testing.T) {
	samples := make([]float64, 200)
	for i := range samples {
		samples[i] = float64(200 - i)
	}
	if f := summarise("", samples); f.value != 100.5 || f.p99 != 198 {
		t.Errorf("got %+v", f)
	}
}

func TestWritePageReplacesOnlyTheResults(t *testing.T) {
	page := filepath.Join(t.TempDir(), "speed.md")
	if err := os.WriteFile(page, []byte("above\n"+beginMarker+"stale\n"+endMarker+"below\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ours, peer := figure{value: 0.0002, p99: 0.001}, figure{name: "<peer>", value: 0.002}
	rows := []row{{"a", ours, peer, ahead, 8}, {"b", ours, peer, ahead, 12}, {"c", peer, ours, within, 1.5}, {"d", peer, ours, adds, 0.003}, {"e", peer, figure{}, below, 0.001}}
	if err := writePage(page, rows, "- setting\n"); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(page)
	for _, want := range []string{
		"above\n" + beginMarker + "\n![",
		"| a | 0.200 ms (p99 1.00 ms) | <peer>: 2.00 ms | 10.0× | at least 8× | met |",
		"| 10.0× | at least 12× | **missed** |",
		"| 10.0× as much | at most 1.5× | **missed** |",
		"| adds 1.80 ms | at most 3 ms | met |",
		"| e | 2.00 ms |  |  | at most 1 ms | **missed** |\n\n- setting\n\n" + endMarker + "below\n",
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
	picture, _ := os.ReadFile(filepath.Join(filepath.Dir(page), "speed.svg"))
	if err := xml.Unmarshal(picture, new(struct{})); err != nil {
		t.Errorf("the chart is not XML: %v", err)
	}
}
