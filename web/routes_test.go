package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

const testToken = "right-token"

func newTestServer(t *testing.T, config Config) *Server {
	t.Helper()
	config.Token, config.Sandbox = testToken, cellrunner.Config{Python: testenv.Python(t)}
	s, err := New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// ask sends a request with these header names and values, and returns the answer and a refusal's reason.
func ask(s *Server, method, target string, header ...string) (*httptest.ResponseRecorder, string) {
	r := httptest.NewRequest(method, "http://127.0.0.1:8888"+target, nil)
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			r.Host = pair[1]
		}
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	var refusal problem
	_ = json.Unmarshal(w.Body.Bytes(), &refusal) // other answers have no reason
	return w, refusal.Reason
}

func TestEveryRouteNeedsTheToken(t *testing.T) {
	s := newTestServer(t, Config{})
	live, err := s.pool.Start(users.Default, "")
	if err != nil {
		t.Fatal(err)
	}
	fill := strings.NewReplacer("{id}", live.ID, "{sandbox}", "a", "{name}", "kern-python", "{file}", "logo-32x32.png", "{path...}", "a", "{file...}", "")
	wrong := [][2]string{
		{"", ""}, {"", "token"}, {"", "token "}, {"", "token wrong"}, {"", "Bearer wrong"}, {"", testToken},
		{"", "Basic " + testToken}, {"", "token " + testToken + "x"}, {"", "token " + testToken[1:]},
		{"", "token " + strings.ToUpper(testToken)}, {"?token=", ""}, {"?token=wrong", ""}, {"?Token=" + testToken, ""},
	}
	var open []string
	for _, route := range s.routes() {
		path := fill.Replace(route.path)
		if w, _ := ask(s, route.method, path); w.Code == http.StatusOK {
			open = append(open, route.method+" "+route.path)
			continue
		}
		for _, method := range []string{route.method, http.MethodHead, http.MethodOptions, http.MethodTrace} {
			for _, sent := range wrong {
				w, reason := ask(s, method, path+sent[0], "Authorization", sent[1], "Cookie", "token="+testToken)
				if w.Code != http.StatusForbidden || reason != "bad_token" {
					t.Errorf("%s %s with %q: %d %s", method, path, sent, w.Code, reason)
				}
			}
		}
	}
	if want := []string{"GET /healthz", "GET /readyz", "GET /ui/{file...}"}; !slices.Equal(open, want) {
		t.Errorf("the routes that need no token are %q; want %q", open, want)
	}
	if kernels := s.pool.List(users.Default); len(kernels) != 1 || kernels[0] != live {
		t.Errorf("refused requests changed the kernels: %v", kernels)
	}

	for _, route := range s.routes() {
		for _, sent := range [][2]string{{"", "token " + testToken}, {"", "bearer  " + testToken}, {"?1700000000&token=" + testToken, "token"}} {
			path := fill.Replace(strings.ReplaceAll(route.path, "{id}", "gone")) + sent[0]
			if w, reason := ask(s, route.method, path, "Authorization", sent[1]); w.Code == http.StatusForbidden || reason == "not_found" {
				t.Errorf("%s %s with %q: %d %s", route.method, path, sent, w.Code, reason)
			}
		}
	}
}

func TestOpenAPIDescribesTheRouteTable(t *testing.T) {
	s := newTestServer(t, Config{})
	w, _ := ask(s, http.MethodGet, "/api/openapi.yaml?token="+testToken)
	var document struct {
		Paths map[string]map[string]any
	}
	if err := yaml.Unmarshal(w.Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	described, served := map[string]bool{}, map[string]bool{}
	for path, item := range document.Paths {
		delete(item, "parameters")
		for method, operation := range item {
			security, overridden := operation.(map[string]any)["security"].([]any)
			described[strings.ToUpper(method)+" "+path] = overridden && len(security) == 0
		}
	}
	for _, route := range s.routes() {
		served[route.method+" "+strings.ReplaceAll(route.path, "...", "")] = route.public
	}
	if !maps.Equal(described, served) {
		t.Errorf("routes, and whether each is public:\ndescribed %v\nserved    %v", described, served)
	}
}

func TestHostsAndOrigins(t *testing.T) {
	s := newTestServer(t, Config{AllowHosts: []string{"Kernels.example"}, AllowOrigins: []string{"https://App.example:443/"}})
	for _, c := range []struct{ host, origin, reason string }{
		{"localhost:8888", "", ""},
		{"LOCALHOST.", "", ""},
		{"[::1]:8888", "http://[::1]:8888", ""},
		{"kernels.example", "https://kernels.example", ""},
		{"kernels.example:443", "https://kernels.example", ""},
		{"localhost", "https://app.example", ""},
		{"other.example:8888", "http://other.example:8888", "bad_host"},
		{"localhost.other.example", "", "bad_host"},
		{"127.0.0.1.other.example", "", "bad_host"},
		{"", "", "bad_host"},
		{"localhost:8888", "http://localhost:9999", "bad_origin"},
		{"localhost:8888", "null", "bad_origin"},
		{"localhost:8888", "http://app.example", "bad_origin"},
		{"localhost:8888", "https://app.example.other.example", "bad_origin"},
		{"localhost:8888", "http://localhost:8888@other.example", "bad_origin"},
	} {
		w, reason := ask(s, http.MethodGet, "/api/kernels?token="+testToken, "Host", c.host, "Origin", c.origin)
		shared := w.Header().Get("Access-Control-Allow-Origin") != ""
		if reason != c.reason || shared != (c.origin == "https://app.example") {
			t.Errorf("Host %q, Origin %q: reason %q, CORS %v; want %q", c.host, c.origin, reason, shared, c.reason)
		}
	}

	w, _ := ask(s, http.MethodOptions, "/api/run", "Origin", "https://app.example")
	if w.Code != http.StatusNoContent || !strings.Contains(w.Header().Get("Access-Control-Allow-Headers"), "Authorization") {
		t.Errorf("preflight: %d %v", w.Code, w.Header())
	}
	if _, reason := ask(s, http.MethodPost, "/api/run", "Origin", "https://app.example"); reason != "bad_token" {
		t.Errorf("an allowed origin with no token: %q", reason)
	}
	anywhere := newTestServer(t, Config{AllowHosts: []string{"*"}, AllowOrigins: []string{"*"}})
	for origin, want := range map[string]string{"https://any.example": "", "null": "bad_origin"} {
		if _, reason := ask(anywhere, http.MethodGet, "/healthz", "Host", "any.name", "Origin", origin); reason != want {
			t.Errorf("Origin %q with *: %q; want %q", origin, reason, want)
		}
	}
}

func TestOtherRequests(t *testing.T) {
	s := newTestServer(t, Config{})
	for _, c := range []struct {
		method, path string
		status       int
	}{
		{"GET", "/", 404}, {"GET", "/tree?", 404}, {"GET", "/hub/api", 404}, // what VS Code asks first
		{"GET", "/ui/tsconfig.json", 404}, {"GET", "/ui/%2e%2e/openapi.yaml", 400},
		{"DELETE", "/api/kernels/a/files/..?token=" + testToken, 400},
		{"GET", "/api/run?token=" + testToken, 405},
	} {
		if w, reason := ask(s, c.method, c.path); w.Code != c.status || reason == "" {
			t.Errorf("%s %s: %d %q; want %d", c.method, c.path, w.Code, reason, c.status)
		}
	}
	if w, _ := ask(s, http.MethodGet, "/", "Sec-Fetch-Dest", "document"); w.Header().Get("Location") != "ui/" {
		t.Errorf("a browser at / got %d %v", w.Code, w.Header())
	}
	if w, _ := ask(s, http.MethodGet, "/ui/frame.html", "Origin", "null"); !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "sandbox allow-scripts;") {
		t.Errorf("the frame's headers are %v", w.Header())
	}

	for _, body := range []struct{ path, text string }{
		{"/api/run", strings.Repeat(" ", maxCellBytes+1)}, {"/api/kernels", strings.Repeat(" ", maxModelBytes+1)},
	} {
		r := httptest.NewRequest(http.MethodPost, "http://localhost"+body.path+"?token="+testToken, strings.NewReader(body.text))
		r.ContentLength = -1
		w := httptest.NewRecorder()
		s.ServeHTTP(w, r)
		if w.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("a large body for %s: %d %s", body.path, w.Code, w.Body)
		}
	}

	s.Close()
	for method, path := range map[string]string{"GET": "/healthz", "POST": "/api/kernels?token=" + testToken} {
		if _, reason := ask(s, method, path); reason != "shutting_down" {
			t.Errorf("%s %s after Close: %q", method, path, reason)
		}
	}
}

func TestRefusalsDoNotRepeatTheToken(t *testing.T) {
	s := newTestServer(t, Config{})
	for path, origin := range map[string]string{
		"/api/kernels/" + testToken: "", "/api/kernelspecs/" + testToken: "", "/api/sessions/" + testToken: "",
		"/api/kernels": "http://other.example/?token=" + testToken,
	} {
		w, reason := ask(s, http.MethodGet, path+"?token="+testToken, "Origin", origin)
		if reason == "" || strings.Contains(w.Body.String(), testToken) {
			t.Errorf("%s: %s", path, w.Body)
		}
	}
}

// An origin that is accepted means the same when it is read again, and hides no other host.
func FuzzCanonicalOrigin(f *testing.F) {
	for _, seed := range []string{"https://A.example:443", "http://[::1]:80", "null", "http://a@b", "http://a:80:80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, origin string) {
		canonical, ok := canonicalOrigin(origin)
		if again, _ := canonicalOrigin(canonical); ok && (again != canonical || strings.Count(canonical, "/") != 2 || strings.Contains(canonical, "@")) {
			t.Fatalf("%q became %q, then %q", origin, canonical, again)
		}
	})
}
