package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/kern-kernel/kern-kernel/internal/pool"
)

type forkAnswer struct {
	Sandboxes []sandboxSummary `json:"sandboxes"`
	Warnings  []string         `json:"warnings"`
}

func readForkRequest(w http.ResponseWriter, r *http.Request) (asked pool.ForkRequest, err error) {
	var fields map[string]json.RawMessage
	if err := readModel(w, r, &fields); err != nil {
		return asked, err
	}
	var count *int
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch {
		case name != "count" && name != "names":
			return asked, badRequest(`There is no field %.40q. The fields are "count" and "names".`, name)
		case name == "count" && json.Unmarshal(fields[name], &count) != nil:
			return asked, badRequest(`"count" must be a whole number from 1 to %d.`, pool.MaxForks)
		case name == "names" && json.Unmarshal(fields[name], &asked.Names) != nil:
			return asked, badRequest(`"names" must be a list of strings.`)
		}
	}
	asked.Count = max(1, len(asked.Names))
	if count != nil {
		asked.Count = *count
	}
	return asked, nil
}

func forkSandbox(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	asked, err := readForkRequest(w, r)
	if err != nil {
		return err
	}
	forks, warnings, err := sandbox.Fork(r.Context(), asked)
	if err != nil {
		return err
	}
	answer := forkAnswer{Warnings: append([]string{}, warnings...)}
	for _, fork := range forks {
		answer.Sandboxes = append(answer.Sandboxes, newSandboxSummary(fork.Name, fork.Info()))
	}
	writeJSON(w, http.StatusCreated, answer)
	return nil
}
