package gateway

import (
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/egress"
)

func query(id uint16, name string, kind dnsmessage.Type) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}
	return boxtest.Must((&dnsmessage.Message{Header: dnsmessage.Header{ID: id}, Questions: []dnsmessage.Question{question}}).Pack())
}

// answerWithNoGrant returns the reply of a box's name server, and the names that it reported.
func answerWithNoGrant(t *testing.T, query []byte) (reply []byte, refused []string) {
	g := newGateway(New(Config{OnRefused: func(r egress.Refusal) { refused = append(refused, r.Host) }}), nil, false)
	defer g.Close()
	reply = replyTo(query, func(q dnsmessage.Question) (dnsmessage.ResourceBody, dnsmessage.RCode) { return g.find(t.Context(), q) })
	return reply, refused
}

func TestANameThatIsNotGrantedDoesNotExist(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		id, name := rapid.Uint16().Draw(r, "id"), rapid.StringMatching(`([a-zA-Z_][a-zA-Z0-9-]{0,20}\.){2,5}`).Draw(r, "name")
		packed, refused := answerWithNoGrant(t, query(id, name, dnsmessage.TypeA))
		var reply dnsmessage.Message
		boxtest.RequireOK(r, reply.Unpack(packed))
		if reply.ID != id || reply.RCode != dnsmessage.RCodeNameError || reply.Questions[0].Name.String() != name ||
			len(refused) != 1 || refused[0] != egress.Normalise(name) {
			r.Fatalf("got %+v, and %q was reported", reply, refused)
		}
	})
}

func FuzzQuery(f *testing.F) {
	f.Add(query(1, "a.test.", dnsmessage.TypeA))
	f.Add(query(2, "2.0.64.127.in-addr.arpa.", dnsmessage.TypePTR))
	f.Add(query(3, "\x1b[2J.test.", dnsmessage.TypeA))
	f.Fuzz(func(t *testing.T, query []byte) {
		packed, refused := answerWithNoGrant(t, query)
		var reply dnsmessage.Message
		if packed != nil && (reply.Unpack(packed) != nil || !reply.Response || len(packed) > 512) {
			t.Fatalf("%q got %q", query, packed)
		}
		for _, host := range refused {
			if len(host) > 253 || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789_-.:") != "" {
				t.Fatalf("%q was reported", host)
			}
		}
	})
}
