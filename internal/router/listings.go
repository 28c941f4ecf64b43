package router

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/metrics"
	"github.com/kern-kernel/kern-kernel/internal/router/fleet"
)

// This file joins the answers of all workers.

// listTimeout is how long a listing waits for a worker before it counts as missing.
const listTimeout = 10 * time.Second

// gather sends the request, as a GET, to every worker, and returns each answer as a T, one response for its headers,
// and the workers that are missing. If parts is nil, the response is a refusal to pass on, or there is an error.
func gather[T any](x *exchange) (parts []T, response *http.Response, missing []string, err error) {
	ctx, cancel := context.WithTimeout(x.ctx(), listTimeout)
	defer cancel()
	each := *x
	each.out, each.body, each.stream = x.out.Clone(ctx), nil, nil
	each.out.Method, each.out.ContentLength, each.out.TransferEncoding = http.MethodGet, 0, nil
	workers := x.fleet.Up()
	responses, values := make([]*http.Response, len(workers)), make([]*T, len(workers))
	fleet.Each(workers, func(i int, w *fleet.Worker) {
		response, err := each.sendTo(w, "")
		if err != nil {
			return
		}
		text, err := io.ReadAll(response.Body)
		setBody(response, text)
		value := new(T)
		if plain, ok := any(value).(*string); ok {
			*plain = string(text)
		} else if err == nil && response.StatusCode == http.StatusOK {
			err = json.Unmarshal(text, value)
		}
		if err == nil {
			responses[i], values[i] = response, value
		}
	})
	var answered []*fleet.Worker
	var refusal *http.Response
	for i, answer := range responses {
		if answer != nil && answer.StatusCode == http.StatusOK {
			parts, response, answered = append(parts, *values[i]), answer, append(answered, workers[i])
		} else if answer != nil {
			refusal = answer
		}
	}
	if parts == nil && refusal == nil {
		return nil, nil, nil, fleet.ErrNoRoom
	} else if parts == nil {
		return nil, refusal, nil, nil
	}
	missing = x.fleet.Missing(answered)
	tellMissing(response, missing)
	return parts, response, missing, nil
}

func setBody(response *http.Response, text []byte) {
	response.Body.Close()
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(text)), int64(len(text))
	response.Header.Set("Content-Length", strconv.Itoa(len(text)))
}

func withJSON(response *http.Response, value any) (*http.Response, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	setBody(response, text.Bytes())
	return response, err
}

func (x *exchange) joinLists() (*http.Response, error) {
	lists, response, _, err := gather[[]json.RawMessage](x)
	if lists == nil {
		return response, err
	}
	return withJSON(response, append([]json.RawMessage{}, slices.Concat(lists...)...))
}

type sandboxList struct {
	Sandboxes []listed `json:"sandboxes"`
	Total     int      `json:"total"`
	Missing   []string `json:"missing,omitempty"`
}

// listed is a sandbox in a list, with all the fields that its worker gave it.
type listed struct {
	name string
	json.RawMessage
}

func (l *listed) UnmarshalJSON(text []byte) error {
	var fields struct{ Name string }
	err := json.Unmarshal(text, &fields)
	l.name, l.RawMessage = fields.Name, bytes.Clone(text)
	return err
}

func (x *exchange) listSandboxes() (*http.Response, error) {
	lists, response, missing, err := gather[sandboxList](x)
	if lists == nil {
		return response, err
	}
	all := sandboxList{Sandboxes: []listed{}, Missing: missing}
	for _, list := range lists {
		all.Sandboxes = append(all.Sandboxes, list.Sandboxes...)
		all.Total += list.Total - len(list.Sandboxes)
	}
	slices.SortFunc(all.Sandboxes, func(a, b listed) int { return cmp.Compare(a.name, b.name) })
	// A sandbox that is moving is on two workers for a moment.
	all.Sandboxes = slices.CompactFunc(all.Sandboxes, func(a, b listed) bool { return a.name == b.name })
	all.Total += len(all.Sandboxes)
	if limit, err := strconv.Atoi(x.in.URL.Query().Get("limit")); err == nil && limit >= 0 {
		all.Sandboxes = all.Sandboxes[:min(limit, len(all.Sandboxes))]
	}
	return withJSON(response, all)
}

type serverStatus struct {
	Started      string `json:"started"`
	LastActivity string `json:"last_activity"`
	Kernels      int    `json:"kernels"`
	Connections  int    `json:"connections"`
	// KeepsFiles is always false, since a user's next kernel may be on a worker with another folder.
	KeepsFiles     bool `json:"keeps_files"`
	KeepsSandboxes bool `json:"keeps_sandboxes"`
}

func (x *exchange) status() (*http.Response, error) {
	parts, response, _, err := gather[serverStatus](x)
	if parts == nil {
		return response, err
	}
	all := parts[0]
	all.KeepsFiles = false
	for _, part := range parts[1:] { // the times have one layout, and sort as text
		all.Started, all.LastActivity = min(all.Started, part.Started), max(all.LastActivity, part.LastActivity)
		all.Kernels += part.Kernels
		all.Connections += part.Connections
		all.KeepsSandboxes = all.KeepsSandboxes && part.KeepsSandboxes
	}
	return withJSON(response, all)
}

// metrics adds up the workers' own series. Those of their runtimes and processes are left out.
func (x *exchange) metrics() (*http.Response, error) {
	pages, response, missing, err := gather[string](x)
	if pages == nil {
		return response, err
	}
	sums := metrics.Samples{"kern_router_workers": float64(len(pages)), "kern_router_workers_missing": float64(len(missing))}
	for line := range strings.Lines(strings.Join(pages, "\n")) {
		if at := strings.LastIndexByte(line, ' '); at > 0 && strings.HasPrefix(line, "kern_kernel_") {
			if value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64); err == nil {
				sums[line[:at]] += value
			}
		}
	}
	var text bytes.Buffer
	sums.Write(&text)
	setBody(response, text.Bytes())
	return response, nil
}
