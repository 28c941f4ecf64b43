package portproxy

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// FuzzExchange checks that no request leaves its port or carries the token, and that no cookie leaves the port's path.
func FuzzExchange(f *testing.F) {
	const token, label = "the-token", "80-aaaaaaaaaaaaaaaaaaaa-bbbbbbbbbbbbbbbbbbbbbbbbbb"
	f.Add("/a%2Fb/../c?x=%zz&%74oken=the%2Dtoken", "a=b; Domain=example.org; Path=/")
	f.Add("//example.org?token=the-token&token=mine", "a")
	f.Fuzz(func(t *testing.T, rest, cookie string) {
		address, err := url.ParseRequestURI(Prefix + label + "/" + rest)
		if err != nil {
			return
		}
		in := &http.Request{Host: "127.0.0.1", URL: address, Header: http.Header{}}
		target, ok := Match(in)
		if !ok || target.Label != label {
			t.Fatalf("got %+v, %v", target, ok)
		}
		x, out := exchange{target, in, func(text string) bool { return text == token }}, in.Clone(t.Context())
		x.rewrite(out)
		if out.URL.Host != label || !strings.HasPrefix(out.URL.RequestURI(), "/") {
			t.Fatalf("the request goes to %v", out.URL)
		}
		for _, value := range out.URL.Query()["token"] {
			if value == token {
				t.Fatalf("the token is in %v", out.URL)
			}
		}
		answer := &http.Response{Header: http.Header{"Set-Cookie": {cookie}}}
		x.confine(answer.Header)
		for _, set := range answer.Cookies() {
			if set.Domain != "" || !strings.HasPrefix(set.Path, target.base+"/") || !strings.HasPrefix(set.Name, cookiePrefix) {
				t.Fatalf("the cookie became %v", set)
			}
		}
	})
}
