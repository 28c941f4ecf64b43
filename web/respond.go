package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

const (
	// maxModelBytes bounds the body of a request for a kernel or a session.
	maxModelBytes = 256 << 10
	// stallTimeout is how long a client may accept or send nothing in the middle of a transfer.
	stallTimeout = 30 * time.Second
	// writeChunk is how much must go out within one stallTimeout.
	writeChunk = 64 << 10
)

// problem is an error with its answer, in the form that Jupyter's clients read.
type problem struct {
	status  int
	Message string `json:"message"`
	Reason  string `json:"reason"`
}

func (p *problem) Error() string { return p.Message }

func refuse(status int, reason, format string, args ...any) *problem {
	return &problem{status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *problem {
	return refuse(http.StatusBadRequest, "bad_request", format, args...)
}

func errShuttingDown() *problem {
	return refuse(http.StatusServiceUnavailable, "shutting_down", "The server is shutting down.")
}

func asProblem(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "too_large",
			"The body is over this route's limit of %s.", units.FormatSize(tooLarge.Limit))
	}
	switch {
	case errors.Is(err, cellrunner.ErrInvalid):
		return badRequest("%v", err)
	case errors.Is(err, jupyter.ErrQueueFull):
		return refuse(http.StatusTooManyRequests, "queue_full", "%v", err)
	case errors.Is(err, jupyter.ErrRestarted), errors.Is(err, cellrunner.ErrClosed), errors.Is(err, context.Canceled):
		return refuse(http.StatusConflict, "stopped", "The kernel or the server was stopped or restarted before the request was done.")
	}
	return refuse(http.StatusInternalServerError, "internal", "%v", err)
}

// patientWriter gives up on a client that stops reading, however long a healthy transfer takes.
type patientWriter struct {
	to       io.Writer
	deadline func(time.Time) error
}

func (w patientWriter) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		_ = w.deadline(time.Now().Add(stallTimeout)) // without deadlines the write is still worth trying
		var n int
		n, err = w.to.Write(data[written:min(len(data), written+writeChunk)])
		written += n
	}
	return written, err
}

// patientResponse is a response whose body goes through a patientWriter.
type patientResponse struct{ http.ResponseWriter }

func (w patientResponse) Write(data []byte) (int, error) {
	return patientWriter{w.ResponseWriter, http.NewResponseController(w.ResponseWriter).SetWriteDeadline}.Write(data)
}

// patientReader gives up on a client that stops sending its body.
type patientReader struct {
	io.ReadCloser
	control *http.ResponseController
}

func (r patientReader) Read(data []byte) (int, error) {
	_ = r.control.SetReadDeadline(time.Now().Add(stallTimeout)) // as in patientWriter
	n, err := r.ReadCloser.Read(data)
	if err == io.EOF {
		// net/http goes on reading to notice a client that leaves, and takes a timeout for that.
		_ = r.control.SetReadDeadline(time.Time{})
	} else if err != nil {
		err = badRequest("The body did not arrive whole: %v.", err)
	}
	return n, err
}

// limitedBody returns the request's body, bounded in size and in silence. It refuses one that is packed
// or is only a part, which would otherwise be taken for the whole and could replace a file.
func limitedBody(w http.ResponseWriter, r *http.Request, limit int64) (io.Reader, error) {
	if coding := r.Header.Get("Content-Encoding"); isCompression(coding) {
		return nil, badRequest("The body has Content-Encoding %.40q. Send it uncompressed.", coding)
	}
	if part := r.Header.Get("Content-Range"); part != "" && part != fmt.Sprintf("bytes 0-%d/%d", r.ContentLength-1, r.ContentLength) {
		return nil, badRequest("An upload cannot be resumed or sent in parts. Send all of it, without Content-Range.")
	}
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	return http.MaxBytesReader(w, patientReader{r.Body, http.NewResponseController(w)}, limit), nil
}

// isCompression lists what it knows, since some clients put a charset in Content-Encoding.
func isCompression(coding string) bool {
	coding = strings.ToLower(coding)
	return slices.ContainsFunc([]string{"gzip", "deflate", "compress", "br", "zstd"},
		func(name string) bool { return strings.Contains(coding, name) })
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := limitedBody(w, r, limit)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

// readModel decodes an optional JSON body. Content-Type plays no part: clients send JSON as text/plain.
func readModel(w http.ResponseWriter, r *http.Request, model any) error {
	body, err := readBody(w, r, maxModelBytes)
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	if !utf8.Valid(body) {
		return badRequest("The body is not valid UTF-8. Send it in that encoding.")
	}
	err = json.Unmarshal(body, model)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return badRequest("The field %q cannot be a JSON %s.", wrong.Field, wrong.Value)
	} else if ok {
		return badRequest("The body is a JSON %s; it must be an object.", wrong.Value)
	} else if err != nil {
		return badRequest("The body is not JSON: %v.", err)
	}
	return nil
}

// newEncoder writes one line of JSON for each value.
func newEncoder(w http.ResponseWriter) *json.Encoder {
	encoder := json.NewEncoder(patientResponse{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = newEncoder(w).Encode(value) // it fails only when the client has gone
}

// isSet reads a switch in the query.
func isSet(r *http.Request, name string) bool {
	values, given := r.URL.Query()[name]
	return given && values[0] != "0" && values[0] != "false"
}
