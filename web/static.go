package web

import (
	"bytes"
	"embed"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/browserlib"
)

//go:embed ui/*.html ui/*.css ui/*.js ui/*.svg openapi.yaml
var assets embed.FS

const (
	// pagePolicy lets the page load its own files and nothing else. frame-src also keeps a cell's HTML
	// from navigating its frame to another site.
	pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src data:; " +
		"connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	// framePolicy lets a cell's HTML run, with no origin and no way to make a request elsewhere. It holds
	// even if the frame is opened as a page.
	framePolicy = "sandbox allow-scripts; default-src 'none'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; " +
		"style-src 'self' 'unsafe-inline'; img-src data: blob:; media-src data: blob:; font-src data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

	maxMarkdownBytes = 16 << 20
)

func servePage(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("file")
	if library, ok := strings.CutPrefix(name, "lib/"); ok {
		return serveLibrary(w, r, library)
	}
	switch name {
	case "", "index.html":
		name = "index.html"
		w.Header().Set("Content-Security-Policy", pagePolicy)
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	case "frame.html":
		w.Header().Set("Content-Security-Policy", framePolicy)
	}
	content, err := fs.ReadFile(assets, "ui/"+name)
	if err != nil {
		return notFound(w, r)
	}
	serveBytes(w, r, name, content)
	return nil
}

// serveLibrary sends a file that the page shares with reports. The large ones go out as they are stored,
// and a browser may keep them.
func serveLibrary(w http.ResponseWriter, r *http.Request, name string) error {
	content := browserlib.Gzipped(name)
	if content != nil && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
	} else {
		content = browserlib.Text(name)
	}
	if content == nil || strings.Contains(name, "/") {
		return notFound(w, r)
	}
	w.Header().Set("Vary", "Accept-Encoding")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content)))
	serveBytes(w, r, name, content)
	return nil
}

func serveOpenAPI(w http.ResponseWriter, r *http.Request) error {
	content, err := assets.ReadFile("openapi.yaml")
	if err == nil {
		serveBytes(w, r, "openapi.yaml", content)
	}
	return err
}

// serveBytes sends a file of our own. Its type does not come from the machine's tables, which may be wrong.
func serveBytes(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	w.Header().Set("Content-Type", map[string]string{
		".css":  "text/css; charset=utf-8",
		".html": "text/html; charset=utf-8",
		".js":   "text/javascript; charset=utf-8",
		".png":  "image/png",
		".svg":  "image/svg+xml",
		".yaml": "application/yaml",
	}[path.Ext(name)])
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// renderMarkdown answers as plain text, since the HTML is as untrusted as its source.
func (s *Server) renderMarkdown(w http.ResponseWriter, r *http.Request) error {
	source, err := readBody(w, r, maxMarkdownBytes)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write([]byte(s.markdown.UnsafeHTML(string(source)))) // it fails only when the client has gone
	return nil
}
