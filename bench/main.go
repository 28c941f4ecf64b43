// Command bench times kern-kernel beside its peers, and rewrites the figures in docs/performance.md and the README.
// Run it with `make bench`, which installs the peers. That page describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

// An experiment starts its contenders, measures them and gives rows of the table. All that it starts
// through the lab is stopped when it returns.
type experiment struct {
	name string
	run  func(*lab) ([]row, error)
}

func experiments() []experiment {
	return []experiment{
		{"pyzmq", pyzmqCell},
		{"client", stockClientCell},
		{"cell", smallCell},
		{"node", nodeCell},
		{"websocket", webSocketCell},
		{"api", apiCell},
		{"library", libraryCell},
		{"launch", launch},
		{"new-kernel", newKernel},
		{"fresh", freshRun},
		{"pandas", pandasRun},
		{"cold", coldRun},
		{"spare", spareRun},
		{"burst", burst},
		{"fork", forkOnce},
		{"forks", forkMany},
		{"density", density},
		{"print", printedLines},
		{"display", largeDisplay},
		{"notebook", notebookRun},
		{"memory", idleMemory},
		{"idle", idleCPU},
		{"deadline", deadline},
		{"rollback", rollbackCost},
		{"recovery", recovery},
		{"grant", grantTime},
		{"download", download},
		{"scale-age", scaleAge},
		{"scale-output", scaleOutput},
		{"scale-cells", scaleCells},
		{"scale-files", scaleFiles},
	}
}

type options struct {
	root    string // the top of the checkout
	binary  string
	only    string
	quick   bool
	write   bool
	profile string
}

func main() {
	var o options
	flag.StringVar(&o.only, "only", "", "run only these `rows`, separated by commas: "+strings.Join(names(experiments()), ", "))
	flag.BoolVar(&o.quick, "quick", false, "take about a tenth of the samples, and make the largest rows small")
	flag.StringVar(&o.binary, "binary", "bin/kern-kernel", "the kern-kernel to time")
	flag.BoolVar(&o.write, "write", false, "put the figures in the docs, also with --only; a full run always does")
	flag.StringVar(&o.profile, "cpuprofile", "", "write this process's CPU profile to `file`; it covers the rows that use the Go API")
	flag.Parse()
	if flag.NArg() > 0 || o.write && o.quick {
		flag.Usage()
		os.Exit(2)
	}
	o.root = "."
	o.write = o.write || o.only == "" && !o.quick
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmark(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// benchmark fails on a wrong answer, but not on a missed target, which is a result like any other.
func benchmark(ctx context.Context, o options, out io.Writer) error {
	chosen, err := choose(o.only)
	if err != nil {
		return err
	}
	file := filepath.Join(o.root, "bench", "results.json")
	all, err := loadResults(file)
	if err != nil {
		return err
	}
	l, err := newLab(ctx, o)
	if err != nil {
		return err
	}
	defer l.close()
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var caveat string
	if share := busyShare(); share > 0.15 {
		caveat = fmt.Sprintf("- Other work was using %.0f%% of the processors, so these figures are noisy.\n", 100*share)
		fmt.Fprint(out, caveat)
	}

	var failures []error
	for _, e := range chosen {
		start := time.Now()
		found, err := e.run(l)
		l.stopAll()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		fmt.Fprintf(out, "%s (%.0f s)\n", e.name, time.Since(start).Seconds())
		if err != nil {
			fmt.Fprintf(out, "  failed: %v\n", err)
			failures = append(failures, fmt.Errorf("%s: %w", e.name, err))
			continue
		}
		printRows(out, found)
		all.Rows[e.name] = found
	}
	if o.write { // a row that failed keeps its earlier figures
		failures = append(failures, l.publish(all, caveat, o.root, file))
	}
	return errors.Join(failures...)
}

func (l *lab) publish(all *results, caveat, root, file string) (err error) {
	all.Setting, err = l.describe()
	if err != nil {
		return err
	}
	all.Setting += caveat
	return errors.Join(all.save(file), writePages(root, all))
}

func choose(only string) ([]experiment, error) {
	all := experiments()
	if only == "" {
		return all, nil
	}
	var chosen []experiment
	for name := range strings.SplitSeq(only, ",") {
		i := slices.Index(names(all), strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("no row is called %q; choose from %s", name, strings.Join(names(all), ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func names(all []experiment) []string {
	var list []string
	for _, e := range all {
		list = append(list, e.name)
	}
	return list
}
