package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/stall"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

// maxModelBytes bounds the body of a request for a kernel or a session.
const maxModelBytes = 256 << 10

// deadlineResponse gives up on a client that stops reading.
type deadlineResponse struct{ http.ResponseWriter }

func (w deadlineResponse) Write(data []byte) (int, error) {
	return stall.Writer{To: w.ResponseWriter, SetDeadline: http.NewResponseController(w.ResponseWriter).SetWriteDeadline}.Write(data)
}

func (w deadlineResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// deadlineReader gives up on a client that stops sending its body, or whose token is revoked.
type deadlineReader struct {
	io.ReadCloser
	control *http.ResponseController
	caller  *users.Caller // nil on a public route
}

func newDeadlineReader(w http.ResponseWriter, r *http.Request) deadlineReader {
	caller, _ := r.Context().Value(callerKey{}).(*users.Caller)
	return deadlineReader{r.Body, http.NewResponseController(w), caller}
}

func (r deadlineReader) Read(data []byte) (int, error) {
	_ = r.control.SetReadDeadline(time.Now().Add(stall.Timeout)) // without deadlines the read is still worth trying
	n, err := r.ReadCloser.Read(data)
	if r.caller != nil && r.caller.Valid.Err() != nil {
		return 0, refuse(http.StatusForbidden, "bad_token", "The token was revoked before the body had arrived.")
	}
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
	part := r.Header.Get("Content-Range")
	if part != "" && part != fmt.Sprintf("bytes 0-%d/%d", r.ContentLength-1, r.ContentLength) {
		return nil, badRequest("An upload cannot be resumed or sent in parts. Send all of it, without Content-Range.")
	}
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	return http.MaxBytesReader(w, newDeadlineReader(w, r), limit), nil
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

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = jsonio.WriteLine(deadlineResponse{w}, value) // it fails only when the client has gone
}

// isSet reads a switch in the query.
func isSet(r *http.Request, name string) bool {
	values, given := r.URL.Query()[name]
	return given && values[0] != "0" && values[0] != "false"
}
