package web

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/browserlib"
)

func TestALibraryIsSentAsTheClientCanTakeIt(t *testing.T) {
	s, path := newTestServer(t, Config{}), "/ui/lib/"+browserlib.KaTeX
	plain, _ := ask(s, http.MethodGet, path)
	packed, _ := ask(s, http.MethodGet, path, "Accept-Encoding", "gzip, br")
	if !bytes.Equal(plain.Body.Bytes(), browserlib.Text(browserlib.KaTeX)) || plain.Header().Get("Content-Encoding") != "" {
		t.Errorf("without gzip: %v", plain.Header())
	}
	if !bytes.Equal(packed.Body.Bytes(), browserlib.Gzipped(browserlib.KaTeX)) || packed.Header().Get("Content-Encoding") != "gzip" {
		t.Errorf("with gzip: %v", packed.Header())
	}
	if w, _ := ask(s, http.MethodGet, path, "Accept-Encoding", "gzip", "If-None-Match", packed.Header().Get("ETag")); w.Code != http.StatusNotModified {
		t.Errorf("a library that the browser has: %d", w.Code)
	}
	for _, name := range []string{"", "none.js", "lib/katex.js.gz"} {
		if _, reason := ask(s, http.MethodGet, "/ui/lib/"+name); reason != "not_found" {
			t.Errorf("%q: %q", name, reason)
		}
	}
}
