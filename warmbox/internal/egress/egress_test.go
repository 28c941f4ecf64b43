package egress

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for public, list := range map[bool]string{
		false: `0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.1 169.254.169.254
			100.64.0.1 100.100.100.200 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 fe80::1 fe80::1%lo fec0::1 fc00::1 fd00:ec2::254 ff02::1
			64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2002:a9fe:a9fe:: 2001::1 100::1`,
		true: `203.0.113.1 172.32.0.1 100.128.0.1 ::ffff:203.0.113.1 2001:db8::1 2600::1 64:ff9b::203.0.113.1 2002:cb00:7101::`,
	} {
		for _, text := range strings.Fields(list) {
			address := netip.MustParseAddr(text)
			if got := (Rules{{"a.test", 80}, {address.Unmap().String(), 81}}).mayDial(address, 80); got != public {
				t.Errorf("%s: got %v", text, got)
			}
		}
	}
	if isPublic(netip.Addr{}) {
		t.Error("no address is public")
	}
}

// What a grant allows here is what package grant tells the user that it covers.
func TestRulesAgreeWithGrants(t *testing.T) {
	host := rapid.StringMatching(`([ab]{1,2}\.){0,2}[ab]|203\.0\.113\.[12]`)
	port := rapid.SampledFrom([]int{80, 443, 8080})
	rapid.Check(t, func(t *rapid.T) {
		target := host.Draw(t, "granted")
		if IsName(target) && rapid.Bool().Draw(t, "wildcard") {
			target = "*." + target
		}
		if rapid.Bool().Draw(t, "has a port") {
			target += ":" + strconv.Itoa(port.Draw(t, "granted port"))
		}
		wanted := Rule{host.Draw(t, "host"), port.Draw(t, "port")}
		covers := grant.Grant{Kind: grant.Connect, Value: target}.Covers(
			grant.Grant{Kind: grant.Connect, Value: wanted.Host + ":" + strconv.Itoa(wanted.Port)})
		if boxtest.Must(Parse(target)).Allows(wanted.Host, wanted.Port) != covers {
			t.Fatalf("%s covers %v: %v", target, wanted, covers)
		}
	})
}

func TestAWildcardMatchesOnlyNames(t *testing.T) {
	rules := boxtest.Must(Parse("*.a.test"))
	for _, host := range []string{"a.test", ".a.test", "*.a.test", "b/.a.test", "b\r\n.a.test", "b@c.a.test", "b:1.a.test", "::1%.a.test", "ba.test"} {
		if rules.Allows(Normalise(host), HTTPSPort) {
			t.Errorf("%q is allowed", host)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a.test", "*.a.test:1", "[::1]:80", "::ffff:1.2.3.4", "LOCALHOST.", "[a]", "a:b:c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		rules, _ := Parse(target)
		for _, rule := range rules {
			host := strings.Replace(rule.Host, "*", "a", 1)
			if _, err := netip.ParseAddr(host); rule.Port < 1 || err != nil && !IsName(strings.TrimPrefix(rule.Host, "*.")) ||
				!rules.Allows(Normalise(host), rule.Port) {
				t.Fatalf("%q gave %v", target, rules)
			}
		}
	})
}

// recorder is a connection that keeps what is written to it.
type recorder struct {
	Stream
	sent *bytes.Buffer
}

func (r recorder) Write(p []byte) (int, error) { return r.sent.Write(p) }

// checkForwarded fails unless a proxy gets from text at most one request, and that for the granted host.
func checkForwarded(t interface{ Fatalf(string, ...any) }, text []byte) (forwarded *http.Request) {
	var sent bytes.Buffer
	to := Conn{Stream: recorder{sent: &sent}, Proxy: &url.URL{}}
	_ = Rules{}.Begin(to, bufio.NewReader(bytes.NewReader(text)), "a.test", HTTPPort, nil)
	if sent.Len() == 0 {
		return nil
	}
	all, from := sent.String(), bufio.NewReader(&sent)
	forwarded, err := http.ReadRequest(from)
	if err != nil || forwarded.URL.Host != "a.test" || forwarded.Method == http.MethodConnect || !forwarded.Close {
		t.Fatalf("%q became %q: %v", text, all, err)
	}
	_, _ = io.Copy(io.Discard, forwarded.Body)
	if rest, _ := io.ReadAll(from); len(rest) > 0 {
		t.Fatalf("%q left %q for a second request", text, rest)
	}
	return forwarded
}

func TestAProxyGetsOneRequestForTheGrantedHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path, body := rapid.StringMatching(`(/[a-z@.]{0,4}){1,3}(\?[a-z=]{1,4})?`).Draw(t, "path"), rapid.String().Draw(t, "body")
		text := "POST " + rapid.SampledFrom([]string{"", "http://b.test", "http://me@b.test:81"}).Draw(t, "origin") + path + " HTTP/1.1\r\n" +
			strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{
				"Host: b.test\r\n", "Connection: keep-alive\n", "Upgrade: h2c\r\n", "A: b\r\n c\r\n", "Proxy-Authorization: x\r\n",
			})).Draw(t, "headers"), "") + "Content-Length: " + strconv.Itoa(len(body)) + "\r\n\r\n" + body + "GET http://b.test/ HTTP/1.1\r\n\r\n"
		r := checkForwarded(t, []byte(text))
		if r == nil || r.URL.RequestURI() != path || r.ContentLength != int64(len(body)) || r.Header.Get("Proxy-Authorization") != "" {
			t.Fatalf("%q became %+v", text, r)
		}
	})
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		"GET / HTTP/1.1\r\n\r\n", "CONNECT [::1]:443 HTTP/1.1\n\n", "PUT http://b/?a HTTP/1.0\r\nContent-Length: 1\r\n\r\nab",
		"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "POST / HTTP/1.1\r\nContent-Length : 1\r\n\r\na",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkForwarded(t, text) })
}

func TestAHeadIsBounded(t *testing.T) {
	text := "GET / HTTP/1.1\r\nA: " + strings.Repeat("a", maxHead) + "\r\n\r\n"
	if _, err := ReadRequest(bufio.NewReader(strings.NewReader(text))); !errors.Is(err, ErrBadRequest) {
		t.Errorf("got %v", err)
	}
}

func FuzzGreeting(f *testing.F) {
	f.Add([]byte("\x16\x03\x01\x00\x04\x01\x00\x00\x00"))
	f.Add([]byte("SSH-2.0"))
	f.Fuzz(func(t *testing.T, text []byte) {
		from := bufio.NewReader(bytes.NewReader(text))
		_, read, _ := readGreeting(from)
		if !bytes.Equal(slices.Concat(read, boxtest.Must(io.ReadAll(from))), text) {
			t.Fatalf("bytes of %q were lost", text)
		}
	})
}

func TestTheHostsProxyMayRefuseOrSpeakSOCKS(t *testing.T) {
	for _, c := range []struct{ scheme, answer, failure string }{
		{"http", "HTTP/1.1 403 Forbidden\r\n\r\n", "403 Forbidden"},
		{"http", "HTTP/1.1 200", "no answer"},
		{"http", "HTTP/1.0 200 OK\n\nserver", ""},
		{"socks5", "\x05\x00" + "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00" + "server", ""},
	} {
		listener := boxtest.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		heard := make(chan []byte, 1)
		go func() {
			conn := boxtest.Must(listener.AcceptTCP())
			defer conn.Close()
			_, _ = io.WriteString(conn, c.answer)
			_ = conn.CloseWrite()
			said, _ := io.ReadAll(conn)
			heard <- said
		}()
		conn, err := dialProxy(t.Context(), &url.URL{Scheme: c.scheme, Host: listener.Addr().String()}, "a.test", HTTPSPort)
		if c.failure != "" {
			boxtest.WantError(t, err, c.failure)
		} else {
			boxtest.RequireOK(t, err)
			boxtest.WantText(t, string(boxtest.Must(io.ReadAll(conn))), "server")
			conn.Close()
		}
		if said := <-heard; !bytes.Contains(said, []byte("a.test")) {
			t.Errorf("the proxy heard %q", said)
		}
		listener.Close()
	}
}
