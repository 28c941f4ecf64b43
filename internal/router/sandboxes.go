package router

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/names"
	"github.com/kern-kernel/kern-kernel/internal/router/fleet"
)

// This file has the ways of sandboxes and their ports.

const (
	// maxSearches bounds how often one request's sandbox is looked for.
	maxSearches = 3
	// maxForks is the most that a worker makes for one request.
	maxForks = 256
)

var labelShape = regexp.MustCompile(`^[0-9]{1,5}-([a-z2-7]{20})-[a-z2-7]{26}$`)

// search returns a ticket with no worker if there is no such sandbox.
type search func(context.Context, fleet.Name) (fleet.Ticket, error)

func (x *exchange) name() fleet.Name {
	return fleet.NameOf(clusterapi.Key{Owner: x.user, Name: x.in.PathValue("sandbox")})
}

func (x *exchange) locate(ctx context.Context, name fleet.Name) (fleet.Ticket, error) {
	w, err := x.fleet.Locate(ctx, name)
	return fleet.Ticket{Worker: w}, err
}

// toSandbox searches only if its guess is wrong, or if the body can be sent only once.
func (x *exchange) toSandbox(name fleet.Name, guess bool, find search) (response *http.Response, err error) {
	if !x.isPort && !names.Valid(name.Key.Name) { // which any worker refuses
		return x.toAny()
	}
	if w := x.fleet.Guess(name); guess && w != nil && w.IsUp() && x.stream == nil {
		response, err = x.sendTo(w, "")
		if !isUnavailable(err) {
			return response, err
		}
	}
	for range maxSearches {
		ticket, err := find(x.ctx(), name)
		if err != nil {
			return nil, err
		} else if ticket.Worker == nil {
			return x.offer(x.fleet.Spread(), clusterapi.NoSandbox)
		}
		if !x.isPort && (ticket.ID != "" || x.out.Method == http.MethodPost || x.out.Header.Get("Upgrade") != "") {
			x.count = x.fleet.Count(x.ctx(), x.user, max(1, x.adding))
		}
		response, err = x.sendTo(ticket.Worker, ticket.ID)
		if err != nil || response.StatusCode == http.StatusForbidden { // which comes before the ticket is taken
			ticket.Cancel(x.ctx())
		}
		if err != nil || response.StatusCode/100 != 2 {
			x.unsure = append(x.unsure, ticket.Names()...)
		}
		if err != errMisdirected || !x.canResend() {
			return response, err
		}
	}
	return nil, errMisdirected
}

func (x *exchange) toHolder() (*http.Response, error) { return x.toSandbox(x.name(), true, x.locate) }

func (x *exchange) create() (*http.Response, error) {
	return x.toSandbox(x.name(), true, x.fleet.Claim)
}

// mcp makes no guess for a call of the tool "fork", which needs the user's count on the other workers.
func (x *exchange) mcp() (*http.Response, error) {
	var call struct {
		Params struct {
			Name      string
			Arguments struct{ Count json.Number }
		}
	}
	_ = json.Unmarshal(x.body, &call) // the worker refuses a bad one
	isFork := call.Params.Name == "fork"
	if count, err := call.Params.Arguments.Count.Int64(); isFork && err == nil {
		x.adding = int(min(count, maxForks))
	}
	return x.toSandbox(x.name(), !isFork, x.fleet.Claim)
}

// link may create its sandbox, by its first message.
func (x *exchange) link() (*http.Response, error) {
	if !strings.EqualFold(x.out.Header.Get("Upgrade"), "websocket") {
		return x.toHolder()
	}
	x.isLink = true
	x.router.links.Add(1)
	x.out.Header.Set(clusterapi.RouterHeader, x.router.name)
	return x.create()
}

func (x *exchange) remove() (*http.Response, error) {
	response, err := x.toHolder()
	if err == nil && response.StatusCode == http.StatusNoContent {
		x.unsure = append(x.unsure, x.name())
	}
	return response, err
}

func (x *exchange) toPort(label string) (*http.Response, error) {
	if parts := labelShape.FindStringSubmatch(label); parts != nil {
		return x.toSandbox(fleet.Name{Place: parts[1]}, true, x.locate)
	}
	return x.offer(x.fleet.Spread(), clusterapi.NoSandbox)
}

// fork reserves the names that the caller has chosen at the parent's worker.
func (x *exchange) fork() (*http.Response, error) {
	// What cannot be read here is read in the same way by the worker, which refuses it.
	var fields map[string]json.RawMessage
	var wanted []string
	if _, err := x.decode(&fields); err != nil {
		return nil, err
	}
	isBad := func(name string) bool { return !names.Valid(name) }
	if json.Unmarshal(fields["names"], &wanted) != nil || len(wanted) > maxForks || slices.ContainsFunc(wanted, isBad) {
		wanted = nil
	}
	_ = json.Unmarshal(fields["count"], &x.adding) // as above
	x.adding = min(max(x.adding, len(wanted)), maxForks)
	var parent *fleet.Worker
	response, err := x.toSandbox(x.name(), false, func(ctx context.Context, name fleet.Name) (fleet.Ticket, error) {
		ticket, err := x.locate(ctx, name)
		parent = ticket.Worker
		if parent == nil || len(wanted) == 0 {
			return ticket, err
		}
		return x.fleet.ClaimAt(ctx, parent, x.user, wanted)
	})
	if err != nil || response.StatusCode != http.StatusCreated || len(wanted) > 0 {
		return response, err
	}
	return response, x.adoptForks(parent, response)
}

// adoptForks gives records to the forks that a worker has named, so that they are known to be its while it is away.
func (x *exchange) adoptForks(parent *fleet.Worker, response *http.Response) error {
	text, err := io.ReadAll(response.Body)
	setBody(response, text)
	var made struct{ Sandboxes []struct{ Name string } }
	_ = json.Unmarshal(text, &made) // a fork without a record is still found
	go func() {
		for _, fork := range made.Sandboxes {
			x.fleet.Adopt(context.WithoutCancel(x.ctx()), parent, fleet.NameOf(clusterapi.Key{Owner: x.user, Name: fork.Name}))
		}
	}()
	return err
}
