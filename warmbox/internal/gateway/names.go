package gateway

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
)

const (
	namePort = 53
	// maxLookups bounds the look-ups of one box that are being answered.
	maxLookups = 16
	maxQuery   = 1232
)

// serveNames answers a box's look-ups until conn is closed.
func (g *Gateway) serveNames(conn net.PacketConn) {
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	slots := make(chan struct{}, maxLookups)
	for {
		query := make([]byte, maxQuery)
		n, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		select {
		case slots <- struct{}{}:
		case <-g.ended:
			return
		}
		g.working.Go(func() {
			defer func() { <-slots }()
			find := func(q dnsmessage.Question) (dnsmessage.ResourceBody, dnsmessage.RCode) { return g.find(ctx, q) }
			if reply := replyTo(query[:n], find); reply != nil {
				_, _ = conn.WriteTo(reply, from)
			}
		})
	}
}

// replyTo returns nil for what is not a query. find returns a nil record for none.
func replyTo(query []byte, find func(dnsmessage.Question) (dnsmessage.ResourceBody, dnsmessage.RCode)) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{Questions: []dnsmessage.Question{question}, Header: dnsmessage.Header{
		ID: header.ID, Response: true, OpCode: header.OpCode, RCode: dnsmessage.RCodeNotImplemented,
		Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	var record dnsmessage.ResourceBody
	if header.OpCode == 0 && question.Class == dnsmessage.ClassINET {
		record, reply.RCode = find(question)
	}
	if record != nil { // with no time to live, since a name may lose its address
		reply.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: record}}
	}
	packed, _ := reply.Pack()
	return packed
}

// find asks the host's resolver only about an allowed name.
func (g *Gateway) find(ctx context.Context, q dnsmessage.Question) (dnsmessage.ResourceBody, dnsmessage.RCode) {
	name, rules := egress.Normalise(q.Name.String()), g.rules()
	switch {
	case q.Type == dnsmessage.TypePTR:
		return g.findName(name)
	case name == "localhost" && q.Type == dnsmessage.TypeA: // for a resolver that reads no hosts file
		return &dnsmessage.AResource{A: egress.Loopbacks()[0].As4()}, dnsmessage.RCodeSuccess
	case !egress.IsName(name) || len(rules.Ports(name)) == 0:
		if q.Type == dnsmessage.TypeA { // most look-ups ask for both families
			g.network.report(&egress.Refusal{Host: name})
		}
		return nil, dnsmessage.RCodeNameError
	case q.Type != dnsmessage.TypeA:
		return nil, dnsmessage.RCodeSuccess
	case rules.IsUnknown(ctx, name):
		return nil, dnsmessage.RCodeNameError
	}
	address, err := g.addressOf(name)
	if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	return &dnsmessage.AResource{A: address.As4()}, dnsmessage.RCodeSuccess
}

// findName answers the reverse look-up of a stand-in address.
func (g *Gateway) findName(reverse string) (dnsmessage.ResourceBody, dnsmessage.RCode) {
	parts := strings.Split(strings.TrimSuffix(reverse, ".in-addr.arpa"), ".")
	slices.Reverse(parts)
	address, _ := netip.ParseAddr(strings.Join(parts, "."))
	g.mu.Lock()
	defer g.mu.Unlock()
	host := g.hostAt(address)
	name, err := dnsmessage.NewName(host + ".")
	if err != nil || !egress.IsName(host) {
		return nil, dnsmessage.RCodeNameError
	}
	return &dnsmessage.PTRResource{PTR: name}, dnsmessage.RCodeSuccess
}
