package pool

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/audit"
	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/store"
)

// A label names one port of one sandbox, and is the right to reach it. It fits in a host name:
//
//	PORT-PLACE-PROOF
//
// PLACE follows from the owner and the name alone, so that a router can find the server without any
// state. PROOF is 130 bits that follow from the sandbox's random key and the port.

// maxPortRequests bounds the requests and WebSockets that one sandbox's ports have at once.
const maxPortRequests = 256

var errNoPort = refuse(NoPort, "No port has this URL. Its sandbox may have been deleted.")

func digestText(digest []byte, length int) string {
	return strings.ToLower(base32.StdEncoding.EncodeToString(digest)[:length])
}

func placeOf(key store.Key) string { return clusterapi.Key(key).Place() }

func labelOf(key store.Key, portKey string, port int) string {
	mac := hmac.New(sha256.New, []byte(portKey))
	mac.Write([]byte(strconv.Itoa(port)))
	return fmt.Sprintf("%d-%s-%s", port, placeOf(key), digestText(mac.Sum(nil), 26))
}

// PortLabel returns the label of a port, which is the same until the sandbox is deleted. It starts no box.
func (s *Sandbox) PortLabel(port int) (string, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	switch {
	case !s.present:
		return "", errNoSandbox(s.Name)
	case s.damage != nil:
		return "", s.errDamaged()
	case s.pool.Err() != nil:
		return "", errShuttingDown
	}
	if s.portKey == "" {
		key := rand.Text()
		if err := s.pool.store.Replace(s.Key, s.record(s.created, s.settings, key)); err != nil {
			return "", storeProblem(err)
		}
		s.update(func() { s.portKey = key })
		s.pool.withPorts.Store(placeOf(s.Key), s)
	}
	s.Audit(audit.Entry{Event: audit.Sandbox, Action: "exposed", Port: port})
	return labelOf(s.Key, s.portKey, port), nil
}

// Port is one port of a sandbox.
type Port struct {
	Sandbox *Sandbox
	Number  int
}

func (p *local) Port(label string) (Port, error) {
	number, rest, _ := strings.Cut(label, "-")
	place, _, _ := strings.Cut(rest, "-")
	port, err := strconv.Atoi(number)
	found, ok := p.withPorts.Load(place)
	if err != nil || !ok {
		return Port{}, errNoPort
	}
	s := found.(*Sandbox)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.present || !hmac.Equal([]byte(label), []byte(labelOf(s.Key, s.portKey, port))) {
		return Port{}, errNoPort
	}
	return Port{s, port}, nil
}

// Begin counts a request, and keeps the sandbox from idling, until done is called.
func (p Port) Begin() (done func(), err error) {
	s := p.Sandbox
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.portRequests == maxPortRequests {
		return nil, refuse(TooManyRequests, "The sandbox's ports have %d requests open. Close some first.", maxPortRequests)
	}
	s.portRequests++
	s.holds++
	return func() {
		s.mu.Lock()
		s.portRequests--
		s.mu.Unlock()
		s.release()
	}, nil
}

// Dial starts no box, since nothing would listen in a new one.
func (p Port) Dial(ctx context.Context) (net.Conn, error) {
	k := p.Sandbox.Running()
	if k == nil {
		return nil, cellrunner.ErrNotListening
	}
	return k.jupyter.Runner().Dial(ctx, p.Number)
}
