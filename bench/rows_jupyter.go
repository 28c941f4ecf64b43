package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/bench/internal/lean"
)

const launchWork = "Launch, "

func (l *lab) jupyterKernels() []kernelSpec {
	return []kernelSpec{l.ours(plain, plain, kern), l.ours(ipython, ipython, kern), l.ipykernel(), l.xeus(), l.xeusRaw()}
}

// cellRows compares jupyterKernels. targets are those of each shell, beside ipykernel and then xeus-python.
func cellRows(work string, f map[string]figure, targets [4]float64) []row {
	return []row{
		{work + "`plain`", f[plain], f[ipykernelName], ahead, targets[0]},
		{work + "`plain`", f[plain], f[xeusRawName], ahead, targets[1]},
		{work + "IPython", f[ipython], f[ipykernelName], ahead, targets[2]},
		{work + "IPython", f[ipython], f[xeusName], ahead, targets[3]},
	}
}

func smallCell(l *lab) ([]row, error) {
	var contenders []contender
	for _, spec := range l.jupyterKernels() {
		contenders = append(contenders, l.onKernel(spec, "", runSmall))
	}
	f, err := l.race(schedule{12, 50}, contenders...)
	return cellRows("Small cell, ZeroMQ, ", f, [4]float64{12, 1.5, 7, 2.5}), err
}

func nodeCell(l *lab) ([]row, error) {
	const node, python = "Node", "`plain` Python"
	f, err := l.race(schedule{10, 200},
		l.onKernel(l.ours(node, plain, kern, "--language", "node", "--node", l.node()), "", runSmall),
		l.onKernel(l.ours(python, plain, kern), "", runSmall))
	return []row{{"Small cell, ZeroMQ, Node", f[node], f[python], within, 1.5}}, err
}

// launching is a contender that times a new process, up to its first cell's answer.
func (l *lab) launching(spec kernelSpec) contender {
	return contender{spec.name, func() (sampler, error) {
		return each(func(i int) (time.Duration, error) {
			k, err := l.startKernel(spec)
			if err != nil {
				return 0, err
			}
			defer k.stop()
			code, value := smallCode(i)
			answer, err := expect(k.client, code, value)
			return answer.Ended.Sub(k.started), err
		}), nil
	}}
}

func launch(l *lab) ([]row, error) {
	var contenders []contender
	for _, spec := range l.jupyterKernels() {
		contenders = append(contenders, l.launching(spec))
	}
	f, err := l.race(schedule{7, 1}, contenders...)
	return cellRows(launchWork, f, [4]float64{5, 0, 1.7, 0}), err
}

// printing measures a cell that prints so many lines, every one of which must arrive.
func printing(lines int) func(*lean.Client, int) (time.Duration, error) {
	var want strings.Builder
	for i := range lines {
		fmt.Fprintln(&want, i)
	}
	return func(c *lean.Client, _ int) (time.Duration, error) {
		answer, err := expect(c, fmt.Sprintf("for i in range(%d): print(i)", lines), "")
		if err == nil && answer.Stdout != want.String() {
			err = fmt.Errorf("%d of %d lines arrived, or not as printed", strings.Count(answer.Stdout, "\n"), lines)
		}
		return answer.Took, err
	}
}

// againstIPykernel times both shells and ipykernel on the same cell.
func (l *lab) againstIPykernel(work string, target float64, setup string, measure func(*lean.Client, int) (time.Duration, error)) ([]row, error) {
	f, err := l.race(schedule{3, 1},
		l.onKernel(l.ours(plain, plain, kern), setup, measure),
		l.onKernel(l.ours(ipython, ipython, kern), setup, measure),
		l.onKernel(l.ipykernel(), setup, measure))
	return []row{
		{work + ", `plain`", f[plain], f[ipykernelName], ahead, target},
		{work + ", IPython", f[ipython], f[ipykernelName], ahead, target},
	}, err
}

func printedLines(l *lab) ([]row, error) {
	return l.againstIPykernel("200,000 printed lines", 4, "", printing(200_000))
}

func largeDisplay(l *lab) ([]row, error) {
	const repeats = 60_000 // of 250 bytes, which is 20 MB in base64
	pattern := make([]byte, 250)
	for i := range pattern {
		pattern[i] = byte(i)
	}
	want := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(string(pattern), repeats)))
	setup := fmt.Sprintf("import base64\npicture = base64.b64encode(bytes(range(250)) * %d).decode()", repeats)
	return l.againstIPykernel("One 20 MB display", 1.5, setup, func(c *lean.Client, _ int) (time.Duration, error) {
		answer, err := expect(c, `display({"image/png": picture}, raw=True)`, "")
		if err == nil && (len(answer.Displays) != 1 || answer.Displays[0]["image/png"] != want) {
			err = errors.New("the display did not arrive whole")
		}
		return answer.Took, err
	})
}
