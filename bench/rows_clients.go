package main

import _ "embed"

//go:embed peers/client.py
var clientScript string

const (
	pyzmqWork = "Small cell, pyzmq, "
	stockWork = "Small cell, `jupyter_client`, "
)

func pyzmqCell(l *lab) ([]row, error) {
	f, err := l.raceThrough("pyzmq", schedule{12, 50})
	return cellRows(pyzmqWork, f, [4]float64{12, 1.5, 7, 2.5}), err
}

func stockClientCell(l *lab) ([]row, error) {
	f, err := l.raceThrough("jupyter_client", schedule{10, 30})
	return cellRows(stockWork, f, [4]float64{}), err
}

// raceThrough gives each kernel a Python client in a process of its own.
func (l *lab) raceThrough(client string, s schedule) (map[string]figure, error) {
	var contenders []contender
	for _, spec := range l.jupyterKernels() {
		contenders = append(contenders, contender{spec.name, func() (sampler, error) {
			k, err := l.launchKernel(spec)
			if err != nil {
				return nil, err
			}
			return l.script(clientScript, client, k.connectionFile)
		}})
	}
	return l.race(s, contenders...)
}
