package web

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/gorilla/websocket"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/names"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

// This file has what the server does as a worker of kern-router.

const maxClusterBytes = 16 << 20

// HandOver comes before Drain in a worker that has been told to stop. If a router retires the worker, it
// returns once the sandboxes have moved to others, or ctx has ended. Otherwise it takes at most ten seconds.
func (s *Server) HandOver(ctx context.Context) { s.pool.Member().HandOver(ctx) }

// identifyRouter is identify for the route of routers.
func (g *guard) identifyRouter(r *http.Request) (*users.Caller, error) {
	if caller := g.users.FindRouter(strings.TrimPrefix(r.Header.Get("Authorization"), "token ")); caller != nil {
		return caller, nil
	}
	caller, err := g.identify(r)
	if err == nil && !caller.Operator {
		return nil, refuse(http.StatusForbidden, "bad_token", "This route is for kern-router, which needs the same --token or --tokens.")
	}
	return caller, err
}

// fromRouter serves a request, unless a router has sent it to the wrong worker.
func (s *Server) fromRouter(w http.ResponseWriter, r *http.Request, route route) (err error) {
	meant, ticket, member := r.Header.Get(clusterapi.WorkerHeader), r.Header.Get(clusterapi.TicketHeader), s.pool.Member()
	if meant == "" {
		return route.serve(w, r)
	}
	defer func() {
		if err != nil && asProblem(err).status == http.StatusMisdirectedRequest {
			w.Header().Set(clusterapi.WorkerHeader, member.ID())
		}
	}()
	if meant != member.ID() {
		return refuse(http.StatusMisdirectedRequest, "wrong_worker", "Another worker has this address now.")
	} else if route.public || route.method == "other" {
		return route.serve(w, r)
	}
	var elsewhere clusterapi.Usage
	text := r.Header.Get(clusterapi.ElsewhereHeader)
	if text != "" && json.Unmarshal([]byte(text), &elsewhere) == nil {
		member.SetElsewhere(userOf(r), elsewhere)
	}
	if name := r.PathValue("sandbox"); names.Valid(name) { // which no worker has otherwise
		key, isSocket := clusterapi.Key{Owner: userOf(r), Name: name}, websocket.IsWebSocketUpgrade(r)
		if text == "" && ticket == "" && (isSocket || r.Method == http.MethodPost) && member.NeedsCount(key) {
			return refuse(http.StatusMisdirectedRequest, "count_first", "The request needs the user's count on the other workers.")
		}
		followsCommand := r.Method == http.MethodGet && r.PathValue("command") != ""
		done, err := member.Admit(key, ticket, !isSocket && !followsCommand)
		if err != nil {
			return err
		}
		defer done()
	}
	return route.serve(w, r)
}

// portElsewhere tells a router that the worker does not have a label's sandbox. It returns nil if it has.
func (s *Server) portElsewhere(r *http.Request, label string) error {
	routed := r.Header.Get(clusterapi.WorkerHeader) != ""
	r.Header.Del(clusterapi.WorkerHeader) // it is not for the box
	if parts := strings.Split(label, "-"); routed && len(parts) == 3 && names.Valid(parts[1]) {
		if found, err := s.pool.Member().FindPorts(parts[1]); err == nil && found.Holding != clusterapi.Present {
			return refuse(http.StatusMisdirectedRequest, "elsewhere", "This worker does not have the port's sandbox.")
		}
	}
	return nil
}

func (s *Server) serveCluster(w http.ResponseWriter, r *http.Request) (err error) {
	var asked clusterapi.Request
	call := r.PathValue("call")
	if call == clusterapi.CallImport {
		err = json.Unmarshal([]byte(r.Header.Get(clusterapi.MoveHeader)), &asked.Move)
	} else {
		err = json.NewDecoder(io.LimitReader(newDeadlineReader(w, r), maxClusterBytes)).Decode(&asked)
		_, _ = io.Copy(io.Discard, newDeadlineReader(w, r)) // to its end, which lifts the deadline
	}
	if err != nil {
		return badRequest("The call is not JSON of a router: %v.", err)
	}
	var answer any = struct{}{}
	member := s.pool.Member()
	switch call {
	case clusterapi.CallStatus:
		answer, err = member.Status(r.Context(), asked.Fate, asked.Kernels)
	case clusterapi.CallUsage:
		answer = member.Usage(asked.Key.Owner)
	case clusterapi.CallList:
		answer = member.Keys()
	case clusterapi.CallFind:
		answer, err = s.find(asked)
	case clusterapi.CallReserve:
		err = member.Reserve(asked.Key.Owner, asked.Ticket, asked.Names)
	case clusterapi.CallCancel:
		member.Cancel(asked.Key.Owner, asked.Ticket)
	case clusterapi.CallDismiss:
		s.dismissLinks(asked.Router)
	case clusterapi.CallPeers:
		err = member.ChangePeers(asked.Join, asked.Leave)
		answer = member.Peers()
	default:
		return s.serveMove(w, r, call, asked.Move)
	}
	if err == nil {
		writeJSON(w, http.StatusOK, answer)
	}
	return err
}

func (s *Server) find(asked clusterapi.Request) (found clusterapi.Finding, err error) {
	member := s.pool.Member()
	switch {
	case asked.Key.Name != "":
		found, err = member.Find(asked.Key)
	case names.Valid(asked.Place):
		found, err = member.FindPorts(asked.Place)
	default:
		err = badRequest("The call names no sandbox.")
	}
	if peers := member.Peers(); asked.PeersDigest != "" && asked.PeersDigest != clusterapi.Digest(peers) {
		found.Peers = append([]clusterapi.Peer{}, peers...)
	}
	return found, err
}

func (s *Server) serveMove(w http.ResponseWriter, r *http.Request, call string, move clusterapi.Move) (err error) {
	if !names.Valid(move.Key.Owner) || !names.Valid(move.Key.Name) || !names.Valid(move.Copy) {
		return badRequest("The call is unknown, or names no move.")
	}
	var answer any = struct{}{}
	member := s.pool.Member()
	switch call {
	case clusterapi.CallExport:
		archive := &exportResponse{w: w}
		err = member.Export(r.Context(), move, archive)
		if err != nil && archive.begun {
			s.log.Error("a sandbox could not be moved", "user", move.Key.Owner, "sandbox", move.Key.Name, "error", err)
			panic(http.ErrAbortHandler)
		}
		return err
	case clusterapi.CallImport:
		err = member.Import(move, newDeadlineReader(w, r))
		if err == nil { // the other worker is ready for the next step once its answer has ended
			_, err = io.Copy(io.Discard, newDeadlineReader(w, r))
		}
	case clusterapi.CallUnseal:
		member.Unseal(move)
	case clusterapi.CallDecide:
		answer, err = member.Decide(move)
	case clusterapi.CallAccept:
		err = member.Accept(move)
	case clusterapi.CallDiscard:
		err = member.Discard(move)
	case clusterapi.CallDrop:
		err = member.Drop(move)
	default:
		err = badRequest("The call is unknown. The router may be newer than this worker.")
	}
	if err == nil {
		writeJSON(w, http.StatusOK, answer)
	}
	return err
}

// exportResponse knows whether an error can still have a status.
type exportResponse struct {
	w     http.ResponseWriter
	begun bool
}

func (e *exportResponse) Write(data []byte) (int, error) {
	e.begun = true
	return deadlineResponse{e.w}.Write(data)
}
