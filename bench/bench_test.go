package main

import (
	"encoding/xml"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
)

// This checks answers and never speed. The row needs no peer, and runs both languages over ZeroMQ.
func TestTheQuickestRowGetsRightAnswers(t *testing.T) {
	testenv.Slow(t)
	o := options{root: testenv.Root(), binary: filepath.Join(t.TempDir(), "kern-kernel"), only: "node", quick: true}
	build := exec.Command("go", "build", "-trimpath", "-o", o.binary, "../cmd/kern-kernel")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var out strings.Builder
	if err := benchmark(t.Context(), o, &out); err != nil || !strings.Contains(out.String(), "Small cell, ZeroMQ, Node") {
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

func TestThePagesQuoteTheFastestPeerAndKeepEveryRow(t *testing.T) {
	root := t.TempDir()
	part := func(name string) string { return "<!--" + name + "-->\nstale\n<!--/" + name + "-->\n" }
	page, readme, file := filepath.Join(root, "docs/performance.md"), filepath.Join(root, "README.md"), filepath.Join(root, "results.json")
	ours, peer := figure{value: 0.0002, p99: 0.001}, figure{name: "<peer>", value: 0.002}
	saved := &results{resultsVersion, "- setting\n", map[string][]row{
		"fresh": {{freshWork, ours, peer, ahead, 12}, {freshWork, ours, figure{name: "quick", value: 0.001}, ahead, 2}},
		"idle": {
			{"c", peer, ours, within, 1.5}, {"d", peer, figure{}, adds, 0.003},
			{"e", peer, figure{}, below, 0.001}, {"e" + onBuiltin, ours, figure{}, below, 0.001},
		},
	}}
	err := errors.Join(os.Mkdir(filepath.Dir(page), 0o700), os.WriteFile(readme, []byte(part("headlines")), 0o600),
		os.WriteFile(page, []byte("above\n"+part("headlines")+part("setting")+part("rows")+"below\n"), 0o600), saved.save(file))
	loaded, loadErr := loadResults(file)
	if err := errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	if err := writePages(root, loaded); err != nil {
		t.Fatal(err)
	}
	for path, wanted := range map[string][]string{
		readme: {"| Python library | 0.200 ms | quick: 1.00 ms | 5.00× |"},
		page: {
			"above\n<!--headlines-->", "| quick: 1.00 ms | 5.00× (≥2) |", "- setting\n", "| <peer>: 2.00 ms | 10.0× (≥12, **missed**) |",
			"| 10.0× as much (≤1.5, **missed**) |", "| adds 2.00 ms (≤3 ms) |",
			"| e | 2.00 ms |  | (≤1 ms, **missed**) |\n| e, `builtin` | 0.200 ms |  | (≤1 ms) |\n\n<!--/rows-->\nbelow\n",
		},
	} {
		text, _ := os.ReadFile(path)
		for _, want := range wanted {
			if !strings.Contains(string(text), want) || strings.Contains(string(text), "stale") {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
	picture, _ := os.ReadFile(filepath.Join(root, "docs/performance.svg"))
	if err := xml.Unmarshal(picture, new(struct{})); err != nil {
		t.Errorf("the chart is not XML: %v", err)
	}
}
