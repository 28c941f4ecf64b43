package warmbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

// Addresses for documentation, which a test gives to its own network namespace.
const (
	siteAddress  = "203.0.113.10"
	siteAddress6 = "2001:db8::10"
)

// internet is the resolver of a network namespace that leads nowhere else.
type internet struct {
	mu    sync.Mutex
	hosts map[string]string // by name; "*" is for a name that begins with "any"
	asked []string
}

// onOwnInternet runs test on both engines, in a copy of this program that has a network of its own.
func onOwnInternet(t *testing.T, test func(t *testing.T, engine Engine, world *internet)) {
	if _, err := exec.LookPath("ip"); err != nil {
		t.Skip("install iproute2 to run this test")
	}
	if !isInner() {
		cmd := nest(t, innerCommand(t, thisTest(t)))
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNET
		boxtest.MustPass(t, cmd)
		return
	}
	if interfaces := boxtest.Must(net.Interfaces()); interfaces[0].Flags&net.FlagUp != 0 {
		t.Fatal("not in a network of the test's own")
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	for _, command := range []string{"link set lo up", "address add " + siteAddress + " dev lo", "address add " + siteAddress6 + " dev lo nodad"} {
		if said, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
			t.Fatalf("ip %s: %v: %s", command, err, said)
		}
	}
	onBothEngines(t, func(t *testing.T, engine Engine) {
		world := &internet{hosts: map[string]string{"*": siteAddress, "site.test": siteAddress, "other.test": siteAddress}}
		conn := boxtest.Must(net.ListenPacket("udp", "127.0.0.1:0"))
		defer conn.Close()
		go world.serve(conn)
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "udp", conn.LocalAddr().String())
		}}
		test(t, engine, world)
	})
}

func (w *internet) serve(conn net.PacketConn) {
	for buffer := make([]byte, 1500); ; {
		n, from, err := conn.ReadFrom(buffer)
		var m dnsmessage.Message
		if err != nil || m.Unpack(buffer[:n]) != nil {
			return
		}
		q := m.Questions[0]
		m.Response, m.Authoritative, m.Additionals = true, true, nil
		header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
		switch address := w.find(strings.TrimSuffix(q.Name.String(), ".")); {
		case !address.IsValid():
			m.RCode = dnsmessage.RCodeNameError
		case address.Is4() && q.Type == dnsmessage.TypeA:
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
		case address.Is6() && q.Type == dnsmessage.TypeAAAA:
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}}}
		}
		_, _ = conn.WriteTo(boxtest.Must(m.Pack()), from)
	}
}

func (w *internet) find(name string) netip.Addr {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked = append(w.asked, name)
	if strings.HasPrefix(name, "any") {
		name = "*"
	}
	address, _ := netip.ParseAddr(w.hosts[name])
	return address
}

func (w *internet) set(name, address string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hosts[name] = address
}

func (w *internet) wantUnasked(t *testing.T, word string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.ContainsFunc(w.asked, func(name string) bool { return strings.Contains(name, word) }) {
		t.Errorf("the host looked up %q", w.asked)
	}
}

func TestConnectByNameWildcardAndAddress(t *testing.T) {
	onOwnInternet(t, func(t *testing.T, engine Engine, world *internet) {
		for _, port := range []string{":80", ":443", ":7000", ":7001"} {
			serveOn(t, port, echoAtEnd)
		}
		world.set("six.test", siteAddress6)
		var refused refusals
		l := launcherFor(t, Policy{Engine: engine, OnRefused: refused.add})
		r := startClient(t, l)
		r.check(`fails(socket.gethostbyname, "site.test")`)
		allowConnect(t, l, "site.test", "*.wild.test:7000", "six.test:7000", siteAddress+":7001", "["+siteAddress6+"]:7001", "[::1]:7001")
		code := fmt.Sprintf(`
for host, port in ("site.test", 80), ("SITE.test.", 443), ("any.wild.test", 7000), ("any.b.wild.test", 7000), ("six.test", 7000), (%[1]q, 7001), (%[2]q, 7001), ("::1", 7001):
    assert ask(host, port) == b"hello", host
for host, port in ("site.test", 7000), ("any.wild.test", 80), (%[1]q, 80), (%[2]q, 80), ("127.0.0.1", 7001), ("127.0.0.1", 80):
    fails(ask, host, port)
for name in "secret.test", "any-secret.site.test", "wild.test", "anysecretwild.test", "absent.wild.test":
    fails(socket.gethostbyname, name)
address = socket.getaddrinfo("site.test", 80, socket.AF_INET, flags=socket.AI_ADDRCONFIG)[0][4][0]
assert socket.gethostbyaddr(address)[0] == "site.test"
serve(7000, b"own"); assert ask("localhost", 7000) == b"own:hello"`, siteAddress, siteAddress6)
		r.check(code)
		checkIn(t, l, clientCode+code)
		refused.want(t, Refusal{Host: "secret.test"}, "secret.test")
		world.wantUnasked(t, "secret")
	})
}

func TestANameMayNotLeadToASpecialAddress(t *testing.T) {
	onOwnInternet(t, func(t *testing.T, engine Engine, world *internet) {
		serveOn(t, ":7000", echoAtEnd)
		var refused refusals
		l := launcherFor(t, Policy{Engine: engine, OnRefused: refused.add})
		allowConnect(t, l, "site.test:7000", "127.0.0.5:7001")
		r := startClient(t, l)
		r.check(`address = socket.gethostbyname("site.test"); assert ask(address, 7000) == b"hello"`)
		for address, target := range map[string]string{"127.0.0.5": "127.0.0.5:7000", "::1": "[::1]:7000", "0.0.0.0": ""} {
			world.set("site.test", address)
			r.check(`fails(ask, address, 7000), fails(ask, "site.test", 7000)`)
			refused.want(t, Refusal{Host: "site.test", Port: 7000, Reason: ReasonSpecialAddress, Address: address}, target)
		}
		world.set("site.test", "127.0.0.5")
		allowConnect(t, l, "127.0.0.5:7000")
		r.check(`assert ask("site.test", 7000) == b"hello"`)
	})
}

func TestOnlySoManyNamesHaveAnAddress(t *testing.T) {
	onOwnInternet(t, func(t *testing.T, engine Engine, _ *internet) {
		serveOn(t, ":7000", echoAtEnd)
		l := launcherFor(t, Policy{Engine: engine})
		allowConnect(t, l, "*.wild.test:7000", "site.test:7000")
		startClient(t, l).check(`
site = socket.gethostbyname("site.test")
addresses = [socket.gethostbyname(f"any{n}.wild.test") for n in range(300)]
assert len(set(addresses)) == 300 and len(open("/proc/net/tcp").readlines()) == 1 + 256 + 1
fails(ask, addresses[0], 7000)
assert ask(site, 7000) == ask(addresses[-1], 7000) == ask("any0.wild.test", 7000) == b"hello"`)
	})
}

func TestTheNameInATLSGreetingMustBeGranted(t *testing.T) {
	onOwnInternet(t, func(t *testing.T, engine Engine, _ *internet) {
		serveOn(t, ":443", echoAtEnd)
		var refused refusals
		l := launcherFor(t, Policy{Engine: engine, OnRefused: refused.add})
		allowConnect(t, l, "site.test")
		startClient(t, l).check(`
import ssl
def greeting(name):
    sent = ssl.MemoryBIO()
    fails(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake)
    return sent.read()
good = greeting("site.test") + b"more"
assert ask("site.test", 443, good) == good
fails(ask, "site.test", 443, greeting("other.test")), fails(ask, "site.test", 443, good[:50])`)
		refused.want(t, Refusal{Host: "other.test", Port: 443}, "other.test:443")
	})
}

// describeRequest answers an HTTP request with its first line, host, proxy password and body.
func describeRequest(conn *net.TCPConn) {
	if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%s %s %s %s %s",
			r.Method, r.RequestURI, r.Host, r.Header.Get("Proxy-Authorization"), body)
	}
}

func TestAnEgressListHasAProxyAndNeedsNone(t *testing.T) {
	onOwnInternet(t, func(t *testing.T, engine Engine, world *internet) {
		serveOn(t, ":80", describeRequest)
		serveOn(t, ":443", echoAtEnd)
		serveOn(t, ":7000", echoAtEnd)
		world.set("inner.site.test", "127.0.0.1")
		l := launcherFor(t, Policy{Engine: engine, EgressAllow: []string{"Site.test", siteAddress}})
		allowConnect(t, l, "other.test")
		c := pythonCommand(prelude + clientCode + fmt.Sprintf(`
from urllib.request import urlopen
host, port = os.environ["https_proxy"].removeprefix("http://").split(":")
def tunnel(target):
    return ask(host, int(port), f"CONNECT {target} HTTP/1.1\r\n\r\nhello".encode())
assert urlopen("http://any.site.test/a?b", b"body").read() == b"POST /a?b any.site.test  body"
assert tunnel("site.test:443").endswith(b"\r\n\r\nhello") and ask("site.test", 443) == b"hello"
for target in "secret.test:443", "site.test:7000", "inner.site.test:443", "127.0.0.1:443", "%s:443":
    assert tunnel(target).split()[1] == b"403", target
assert tunnel("absent.site.test:443").split()[1] == b"502" and ask(host, int(port)).split()[1] == b"400"
print(tunnel("other.test:443").split()[1].decode())`, siteAddress))
		boxtest.WantText(t, outputOf(t, l, c), "200")
		c.Setup = true
		boxtest.WantText(t, outputOf(t, l, c), "403")
		world.wantUnasked(t, "secret")
	})
}

func TestConnectUsesTheHostsProxy(t *testing.T) {
	onOwnInternet(t, func(t *testing.T, engine Engine, world *internet) {
		serveOn(t, ":443", echoAtEnd)
		proxy := fmt.Sprintf("http://me:word@127.0.0.1:%d", serveOn(t, "127.0.0.1:0", func(conn *net.TCPConn) {
			from := bufio.NewReader(conn)
			r, err := http.ReadRequest(from)
			if err != nil {
				return
			}
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s %s ", r.Method, r.RequestURI, r.Header.Get("Proxy-Authorization"))
			_, _ = io.Copy(conn, from)
		}))
		t.Setenv("HTTPS_PROXY", proxy)
		t.Setenv("HTTP_PROXY", proxy)
		t.Setenv("NO_PROXY", "other.test")
		world.set("inner.far.test", "127.0.0.1")
		l := launcherFor(t, Policy{Engine: engine})
		allowConnect(t, l, "*.far.test", "other.test")
		checkIn(t, l, clientCode+`
assert ask("a.far.test", 443) == b"CONNECT a.far.test:443 Basic bWU6d29yZA== hello"
two = b"POST http://secret.test/a HTTP/1.1\r\nContent-Length: 4\r\n\r\nbodyGET http://secret.test/ HTTP/1.1\r\n\r\n"
assert ask("a.far.test", 80, two).endswith(b"\r\n\r\nPOST http://a.far.test/a Basic bWU6d29yZA== body")
assert ask("other.test", 443) == b"hello"
fails(ask, "inner.far.test", 443), fails(ask, "a.far.test", 80, b"CONNECT secret.test:80 HTTP/1.1\r\n\r\n")`)
	})
}

func TestConnectFromAnImage(t *testing.T) {
	port := serveOn(t, "127.0.0.1:0", echoAtEnd)
	l := kernLauncher(t, Policy{Image: testenv.PythonImage(t)})
	allowConnect(t, l, fmt.Sprintf("localhost:%d", port))
	boxtest.WantText(t, outputOf(t, l, Command{Argv: []string{"python3", "-c", fmt.Sprintf(`
import socket
s = socket.socket()
s.connect(("127.0.0.1", %d)), s.sendall(b"hello"), s.shutdown(socket.SHUT_WR)
print(s.recv(5).decode(), open("/etc/resolv.conf").read())`, port)}}), "hello nameserver 127.0.0.1")
}
