package router

import (
	"iter"
	"net/http"
	"slices"

	"github.com/kern-kernel/kern-kernel/internal/router/fleet"
)

// This file has the ways of kernels, sessions and runs, and of what depends on no worker.

// offer goes through workers until one takes the request. A worker that answers 429 or 503 has started nothing.
func (x *exchange) offer(workers iter.Seq[*fleet.Worker], ticket string, refusals ...int) (response *http.Response, err error) {
	err = fleet.ErrNoRoom
	for w := range workers {
		next, failure := x.sendTo(w, ticket)
		if failure == errMisdirected && x.canResend() { // it has been restarted without a state folder
			next, failure = x.sendTo(w, ticket)
		}
		if response == nil || !isUnavailable(failure) { // a worker's own refusal says more
			if response != nil {
				discard(response)
			}
			response, err = next, failure
		}
		if !x.canResend() || !isUnavailable(failure) && (failure != nil || !slices.Contains(refusals, next.StatusCode)) {
			break
		}
	}
	return response, err
}

func (x *exchange) toAny() (*http.Response, error) { return x.offer(x.fleet.Spread(), "") }

func (x *exchange) toNone() (*http.Response, error) {
	return nil, &fleet.Refusal{Status: http.StatusNotFound, Reason: "not_found", Message: "A router does not pass this route on."}
}

func (x *exchange) refuseSharedFiles() (*http.Response, error) {
	return nil, &fleet.Refusal{Status: http.StatusNotFound, Reason: "no_workspace",
		Message: "The kernels behind a router share no folder. Use /api/sandboxes/NAME/files or /api/kernels/ID/files."}
}

func (x *exchange) run() (*http.Response, error) {
	workers, hasQuota := x.fleet.ForRun(x.user)
	if hasQuota { // of which a 429 tells
		return x.offer(workers, "", http.StatusServiceUnavailable)
	}
	return x.offer(workers, "", http.StatusServiceUnavailable, http.StatusTooManyRequests)
}

func (x *exchange) startKernel() (*http.Response, error) { return x.startAt(x.fleet.Spread()) }

func (x *exchange) startAt(workers iter.Seq[*fleet.Worker]) (*http.Response, error) {
	x.count = x.fleet.Count(x.ctx(), x.user, 1)
	return x.offer(workers, "", http.StatusServiceUnavailable, http.StatusTooManyRequests)
}

func (x *exchange) toMaker() (*http.Response, error) { return x.toMakerOf(x.in.PathValue("id")) }

// toMakerOf sends the request to the worker that made a kernel's or a session's id. If there is none, any will say 404.
func (x *exchange) toMakerOf(id string) (*http.Response, error) {
	w, err := x.fleet.ByTag(x.ctx(), id)
	if err != nil {
		return nil, err
	} else if w == nil {
		return x.toAny()
	}
	return x.offer(slices.Values([]*fleet.Worker{w}), "")
}

type session struct {
	ID     string  `json:"id"`
	Path   *string `json:"path"`
	Kernel struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"kernel"`
}

// createSession keeps a path to one session, and a session on its kernel's worker.
func (x *exchange) createSession() (*http.Response, error) {
	var asked session
	if ok, err := x.decode(&asked); err != nil {
		return nil, err
	} else if !ok || asked.Path == nil {
		return x.toAny()
	}
	lists, answer, _, err := gather[[]session](x)
	if lists == nil {
		return answer, err
	}
	for _, existing := range slices.Concat(lists...) {
		if existing.Path != nil && *existing.Path == *asked.Path {
			return x.toMakerOf(existing.ID)
		}
	}
	if asked.Kernel.ID != "" {
		return x.toMakerOf(asked.Kernel.ID)
	}
	return x.startAt(x.fleet.Ranked(x.user + "/" + *asked.Path))
}

func (x *exchange) changeSession() (*http.Response, error) {
	var asked session
	if _, err := x.decode(&asked); err != nil {
		return nil, err
	}
	if asked.Kernel.ID != "" {
		own, _ := x.fleet.ByTag(x.ctx(), x.in.PathValue("id")) // toMaker reports a failure
		if other, _ := x.fleet.ByTag(x.ctx(), asked.Kernel.ID); own != nil && other != nil && own != other {
			return nil, &fleet.Refusal{Status: http.StatusConflict, Reason: "conflict",
				Message: "That kernel is on another worker than the session. Delete the session, and create it with that kernel."}
		}
	} else if asked.Kernel.Name != "" {
		x.count = x.fleet.Count(x.ctx(), x.user, 1)
	}
	return x.toMaker()
}
