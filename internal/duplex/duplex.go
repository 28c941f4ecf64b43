// Package duplex lets a proxy pass on an answer while the request's body is still on its way.
//
// By default net/http discards and closes the body as the answer begins. The transport that is
// sending that body then drops its connection, and the answer is cut short.
package duplex

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// linger is how long net/http may go on reading a body that nobody wants, so that closing
// the connection does not reset it before the client has the answer.
const linger = time.Second

// Serve calls proxy.ServeHTTP.
func Serve(proxy http.Handler, w http.ResponseWriter, r *http.Request) {
	if r.ContentLength == 0 {
		proxy.ServeHTTP(w, r)
		return
	}
	x := &response{ResponseWriter: w, control: http.NewResponseController(w), body: &body{ReadCloser: r.Body}}
	defer x.finish()
	r = r.WithContext(r.Context()) // net/http needs the body of its own copy as it was
	r.Body = x.body
	proxy.ServeHTTP(x, r)
}

type body struct {
	io.ReadCloser
	reading sync.Mutex
	ended   atomic.Bool
}

func (b *body) Read(data []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	n, err := b.ReadCloser.Read(data)
	if err == io.EOF {
		b.ended.Store(true)
	}
	return n, err
}

type response struct {
	http.ResponseWriter
	control *http.ResponseController
	body    *body
	isEarly bool // it began before the body had ended
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) WriteHeader(status int) {
	if status >= http.StatusOK {
		_ = w.control.EnableFullDuplex() // HTTP/2 has it already
		w.isEarly = !w.body.ended.Load()
		if w.isEarly {
			w.Header().Set("Connection", "close") // the rest may never be read
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

// finish keeps a client that has gone quiet from holding the connection.
func (w *response) finish() {
	if !w.isEarly || w.body.ended.Load() {
		return
	}
	_ = w.control.SetReadDeadline(time.Now()) // ends a read that is under way
	w.body.reading.Lock()
	defer w.body.reading.Unlock()
	_ = w.control.SetReadDeadline(time.Now().Add(linger))
}
