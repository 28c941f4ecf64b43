package warmbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
)

// clientCode defines ask, which sends all, half-closes, and returns the whole answer, and serve,
// which starts a server that answers with its name.
const clientCode = `
import threading
def ask(host, port, data=b"hello"):
    with socket.create_connection((host, port), 30) as s:
        s.sendall(data)
        s.shutdown(socket.SHUT_WR)
        return s.makefile("rb").read()
def serve(port, name, host="127.0.0.1"):
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    def answer():
        while True:
            with listener.accept()[0] as s:
                s.sendall(name + b":" + s.makefile("rb").read())
    threading.Thread(target=answer, daemon=True).start()
`

func startClient(t *testing.T, l *Launcher) *running {
	t.Helper()
	r := startConsole(t, l)
	r.check(clientCode)
	return r
}

// serveOn handles each connection until the test ends, and returns the port.
func serveOn(t *testing.T, address string, handle func(*net.TCPConn)) int {
	listener := boxtest.Must(net.Listen("tcp", address))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// echoAtEnd answers only once the client has half-closed.
func echoAtEnd(conn *net.TCPConn) {
	data, _ := io.ReadAll(conn)
	_, _ = conn.Write(data)
}

func askHost(host string, port int) (string, error) {
	conn, err := net.Dial("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, _ = conn.Write([]byte("hello"))
	_ = conn.(*net.TCPConn).CloseWrite()
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

type refusals struct {
	mu   sync.Mutex
	seen []Refusal
}

func (r *refusals) add(refusal Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, refusal)
}

func (r *refusals) want(t *testing.T, refusal Refusal, target string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.seen, refusal) || refusal.Target() != target {
		t.Errorf("want %+v for %q among %+v", refusal, target, r.seen)
	}
}

func allowConnect(t *testing.T, l *Launcher, targets ...string) {
	t.Helper()
	for _, target := range targets {
		boxtest.RequireOK(t, l.AllowConnect(t.Context(), target))
	}
}

func wantRefused(t *testing.T, err error, words string) {
	t.Helper()
	boxtest.WantError(t, err, words)
	if !errors.Is(err, ErrPolicy) {
		t.Errorf("%v is no policy error", err)
	}
}

func TestConnectReachesOnePortOfTheHost(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		port, second := serveOn(t, "127.0.0.1:0", echoAtEnd), serveOn(t, "127.0.0.1:0", echoAtEnd)
		l := launcherFor(t, Policy{Engine: engine})
		r := startClient(t, l)
		r.check(fmt.Sprintf("fails(ask, 'localhost', %d)", port))
		target := fmt.Sprintf("localhost:%d", port)
		allowConnect(t, l, target, target)
		code := fmt.Sprintf(`
data = os.urandom(3 << 20)
assert ask("localhost", %[1]d, data) == data and ask("127.0.0.1", %[1]d) == b"hello"
fails(ask, "localhost", %[2]d), fails(ask, "127.0.0.2", %[1]d)
assert not [name for name in os.environ if "proxy" in name.lower()]`, port, second)
		r.check(code)
		checkIn(t, l, clientCode+code)
	})
}

func TestConnectHoldsForBoxesThatAreStarting(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		port := serveOn(t, "127.0.0.1:0", echoAtEnd)
		l := launcherFor(t, Policy{Engine: engine})
		granted := make(chan error)
		go func() { granted <- l.AllowConnect(t.Context(), fmt.Sprintf("127.0.0.1:%d", port)) }()
		r := startClient(t, l)
		boxtest.RequireOK(t, <-granted)
		r.check(fmt.Sprintf("assert ask('localhost', %d) == b'hello'", port))
	})
}

func TestConnectIsAllOrNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		port := serveOn(t, "127.0.0.1:0", echoAtEnd)
		l := launcherFor(t, Policy{Engine: engine})
		busy, idle := startClient(t, l), startClient(t, l)
		busy.check(fmt.Sprintf("serve(%d, b'own')", port))
		wantRefused(t, l.AllowConnect(t.Context(), fmt.Sprintf("localhost:%d", port)), "in use inside the box")
		for _, r := range []*running{idle, startClient(t, l)} {
			r.check(fmt.Sprintf("fails(ask, 'localhost', %[1]d), serve(%[1]d, b'free')", port))
		}
	})
}

func TestConnectIsBoundedAndLeavesNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		port := serveOn(t, "127.0.0.1:0", func(conn *net.TCPConn) {
			_, _ = conn.Write([]byte("x"))
			_, _ = io.Copy(io.Discard, conn)
		})
		var refused refusals
		l := launcherFor(t, Policy{Engine: engine, OnRefused: refused.add})
		startClient(t, l).close()
		descriptors := func() int { return len(hostfs.EntriesOf("/proc/self/fd", 0)) }
		before, goroutines := descriptors(), goleak.IgnoreCurrent()
		allowConnect(t, l, fmt.Sprintf("127.0.0.1:%d", port))
		r := startClient(t, l)
		r.check(fmt.Sprintf(`
held = []
def hold():
    held.append(socket.create_connection(("127.0.0.1", %d)))
    assert held[-1].recv(1) == b"x"
for _ in range(256):
    hold()
fails(hold)`, port))
		refused.want(t, Refusal{Host: "127.0.0.1", Port: port, Reason: ReasonTooMany}, "")
		r.close()
		goleak.VerifyNone(t, goroutines)
		boxtest.Eventually(t, "the descriptors are closed", func() bool { return descriptors() <= before })
	})
}

func TestConnectDeliversWhatABoxSentLast(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		received := make(chan int64)
		port := serveOn(t, "127.0.0.1:0", func(conn *net.TCPConn) {
			n, _ := io.Copy(io.Discard, conn)
			received <- n
		})
		l := launcherFor(t, Policy{Engine: engine})
		allowConnect(t, l, fmt.Sprintf("localhost:%d", port))
		checkIn(t, l, fmt.Sprintf("socket.create_connection(('localhost', %d)).sendall(bytes(8 << 20))", port))
		if n := <-received; n != 8<<20 {
			t.Errorf("got %d bytes", n)
		}
	})
}

func TestExposeLeadsToTheBoxThatListens(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		port := testenv.FreePort(t)
		spare, l := launcherFor(t, Policy{Engine: engine}), launcherFor(t, Policy{Engine: engine})
		startClient(t, spare)
		startClient(t, l)
		first := startClient(t, l)
		first.check(fmt.Sprintf("serve(%d, b'first')", port))
		boxtest.RequireOK(t, errors.Join(spare.Expose(t.Context(), port), l.Expose(t.Context(), port), l.Expose(t.Context(), port)))
		for range 20 {
			boxtest.WantText(t, boxtest.Must(askHost("127.0.0.1", port)), "first:hello")
		}
		if _, err := askHost("127.0.0.2", port); err == nil {
			t.Error("the port is open on another address")
		}
		first.close()
		if answer, _ := askHost("127.0.0.1", port); answer != "" {
			t.Errorf("got %q with no server", answer)
		}
		boxtest.RequireOK(t, spare.Close())
		startClient(t, l).check(fmt.Sprintf("serve(%d, b'second', '0.0.0.0')", port))
		boxtest.WantText(t, boxtest.Must(askHost("localhost", port)), "second:hello")
		boxtest.RequireOK(t, l.Close())
		serveOn(t, fmt.Sprintf("127.0.0.1:%d", port), echoAtEnd)
	})
}

func TestNetworkGrantsAsTheOtherUser(t *testing.T) {
	passAsTheOtherUser(t, "^Test(ConnectReaches|ExposeLeads)")
}

func TestBadNetworkGrants(t *testing.T) {
	l := launcherFor(t, Policy{Engine: EngineBuiltin})
	for target, words := range map[string]string{
		"": "needs a value", "*": "not HOST", "a.test:0": "not a port", "https://a.test/x": "not a URL", "a b": "not HOST",
		"0.0.0.0:80": "one machine", "224.0.0.1": "one machine", "[fe80::1]:80": "one machine", "255.255.255.255": "one machine",
	} {
		wantRefused(t, l.AllowConnect(t.Context(), target), words)
	}
	taken, free := serveOn(t, "127.0.0.1:0", echoAtEnd), testenv.FreePort(t)
	for port, words := range map[int]string{0: "not a port", 1 << 16: "not a port", taken: "is in use on this machine"} {
		wantRefused(t, l.Expose(t.Context(), port), words)
	}
	boxtest.RequireOK(t, l.Expose(t.Context(), free))
	wantRefused(t, l.AllowConnect(t.Context(), fmt.Sprintf("localhost:%d", free)), "both into the box and out of it")
	allowConnect(t, l, fmt.Sprintf("localhost:%d", taken))
	wantRefused(t, l.Expose(t.Context(), taken), "both into the box and out of it")
	boxtest.RequireOK(t, l.Close())
	boxtest.WantError(t, l.Expose(t.Context(), free), "closed")
	boxtest.WantError(t, l.AllowConnect(t.Context(), "a.test"), "closed")
}

func TestNetworkGrantsAddNothingToTheHostsNetwork(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l, port := launcherFor(t, Policy{Engine: engine, Network: true}), testenv.FreePort(t)
		r := startClient(t, l)
		allowConnect(t, l, fmt.Sprintf("localhost:%d", port))
		boxtest.RequireOK(t, l.Expose(t.Context(), port))
		r.check(fmt.Sprintf("serve(%d, b'own')", port))
		boxtest.WantText(t, boxtest.Must(askHost("127.0.0.1", port)), "own:hello")
	})
}
