package portproxy

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// This file decides what crosses between a client and a box.

const (
	// opaquePolicy puts a page into an origin that equals no other.
	opaquePolicy = "sandbox allow-scripts allow-forms allow-modals allow-popups allow-downloads"
	// cookiePrefix marks the cookies that a port has set at the server's address. The others there are not its own.
	cookiePrefix = "kern-port-"
)

// originWide lists the response headers that act on a whole origin or host, and so on the server's own.
var originWide = []string{
	"Accept-Ch", "Alt-Svc", "Clear-Site-Data", "Critical-Ch", "Nel", "Origin-Agent-Cluster", "Report-To",
	"Service-Worker-Allowed", "Set-Login", "Strict-Transport-Security", "Use-As-Dictionary",
}

// exchange is one request on its way through.
type exchange struct {
	Target
	in      *http.Request
	isToken func(string) bool
}

// inBox returns the port's address as its own server knows it.
func (x exchange) inBox() string {
	port, _, _ := strings.Cut(x.Label, "-")
	return localhost + ":" + port
}

func isBrowser(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "Mozilla/") }

func (x exchange) rewrite(out *http.Request) {
	path, _ := url.PathUnescape(cmp.Or(x.rest, "/")) // it is from EscapedPath
	out.URL = &url.URL{Scheme: "http", Host: x.Label, Path: path, RawPath: x.rest, RawQuery: withoutTokens(x.in.URL.RawQuery, x.isToken)}
	header := out.Header
	header.Del("X-Forwarded-Prefix")
	for name, values := range header {
		header[name] = slices.DeleteFunc(values, x.holdsToken)
	}
	if user, password, ok := out.BasicAuth(); ok && (x.isToken(user) || x.isToken(password)) {
		header.Del("Authorization")
	}
	// Development servers answer only to localhost and the names below it.
	if host := (&url.URL{Host: x.in.Host}).Hostname(); !x.HasOwnOrigin() || !strings.HasSuffix(host, "."+localhost) {
		out.Host = x.inBox()
		if origin := header.Get("Origin"); x.isOwn(origin) || origin == "null" && !x.HasOwnOrigin() {
			header.Set("Origin", "http://"+out.Host)
		}
	}
	if x.HasOwnOrigin() {
		return
	}
	// A browser adds what it holds for the server's address, such as the login of a reverse proxy.
	if isBrowser(x.in) && !strings.HasPrefix(header.Get("Authorization"), "Bearer ") {
		header.Del("Authorization")
	}
	var own []string
	for _, line := range header["Cookie"] {
		for cookie := range strings.SplitSeq(line, ";") {
			if cookie, ok := strings.CutPrefix(strings.TrimSpace(cookie), cookiePrefix); ok {
				own = append(own, cookie)
			}
		}
	}
	header.Del("Cookie")
	if len(own) > 0 {
		header.Set("Cookie", strings.Join(own, "; "))
	}
}

func (x exchange) isOwn(origin string) bool {
	_, host, _ := strings.Cut(origin, "://")
	return strings.EqualFold(host, x.in.Host)
}

// holdsToken looks at the words of a header's value, as in "token T", "name=T; ..." and "...?token=T&...".
func (x exchange) holdsToken(value string) bool {
	const shortestWord = 8 // a shorter token would be found in every request
	if scheme, rest, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "token") || strings.EqualFold(scheme, "bearer") {
		if x.isToken(strings.TrimSpace(rest)) {
			return true
		}
	}
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" ,;&?#\"", r) }) {
		_, after, _ := strings.Cut(word, "=")
		unescaped, _ := url.QueryUnescape(after)
		if slices.ContainsFunc([]string{word, after, unescaped}, func(text string) bool { return len(text) >= shortestWord && x.isToken(text) }) {
			return true
		}
	}
	return false
}

// withoutTokens leaves the rest of a query exactly as it was written.
func withoutTokens(query string, isToken func(string) bool) string {
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		value, _ = url.QueryUnescape(value)
		return name == "token" && isToken(value)
	}), "&")
}

// confine keeps a response from acting on anything but its own port.
func (x exchange) confine(header http.Header) {
	// A reverse proxy in front would obey these, and serve its own files.
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return name == "X-Sendfile" || name == "X-Lighttpd-Send-File" || strings.HasPrefix(name, "X-Accel-")
	})
	header.Set("X-Accel-Buffering", "no")
	if header.Get("Referrer-Policy") == "" { // the address is a secret
		header.Set("Referrer-Policy", "same-origin")
	}
	base := ""
	if !x.HasOwnOrigin() {
		base = publicAddress(x.in).EscapedPath() + x.base
		x.confineToPath(header)
	}
	if to, err := url.Parse(header.Get("Location")); err == nil && (x.isInBox(to.Host) || to.Host == "" && strings.HasPrefix(to.Path, "/")) {
		to.Scheme, to.Host, to.User = "", "", nil
		header.Set("Location", base+"/"+strings.TrimLeft(to.String(), "/"))
	}
	cookies := header["Set-Cookie"]
	header.Del("Set-Cookie")
	for _, line := range cookies {
		cookie, err := http.ParseSetCookie(line)
		if err != nil {
			continue
		}
		cookie.Domain = ""
		if base != "" {
			cookie.Name, cookie.Path = cookiePrefix+cookie.Name, base+"/"+strings.TrimPrefix(cookie.Path, "/")
		}
		header.Add("Set-Cookie", cookie.String())
	}
}

func (x exchange) isInBox(host string) bool {
	port := strings.TrimPrefix(x.inBox(), localhost)
	return slices.Contains([]string{localhost + port, "127.0.0.1" + port, "0.0.0.0" + port, "[::1]" + port}, host)
}

func (x exchange) confineToPath(header http.Header) {
	for _, name := range originWide {
		header.Del(name)
	}
	header.Add("Content-Security-Policy", opaquePolicy) // a browser obeys each policy
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	if isBrowser(x.in) { // its dialog would ask for a password in the server's name
		header.Del("Www-Authenticate")
	}
	if x.in.Header.Get("Origin") == "null" { // such a page's own modules and fetches are foreign to it
		header.Set("Access-Control-Allow-Origin", "*")
	}
	header.Add("Vary", "Origin")
}
