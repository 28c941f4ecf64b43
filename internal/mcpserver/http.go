package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// MaxMessage is the size in bytes of the largest message that is read.
const MaxMessage = 16 << 20

const sessionHeader = "Mcp-Session-Id"

// HTTP serves MCP over streamable HTTP. It keeps no sessions, so a client may connect for each call, and
// outlasts a restart of the server. It is safe for concurrent use.
type HTTP struct {
	// Version is what the server reports as its own.
	Version string

	running sync.Map // from callKey to *context.CancelFunc
}

// callKey names a call that can be cancelled. A session id only tells one client's ids from another's.
type callKey struct {
	sandbox any
	session string
	id      jsonrpc.ID
}

// Serve answers a POST whose body has been read. sandbox is a key that names the target among all users' sandboxes.
// The caller has checked the request's token, host and origin. A client that leaves cancels its call.
func (h *HTTP) Serve(w http.ResponseWriter, r *http.Request, body []byte, sandbox any, target Family) {
	wanted, cancel := context.WithCancel(r.Context())
	defer cancel()
	message, _ := jsonrpc.DecodeMessage(body) // the SDK says what is wrong with it
	if request, ok := message.(*jsonrpc.Request); ok {
		key := callKey{sandbox, r.Header.Get(sessionHeader), request.ID}
		switch request.Method {
		case methodInitialize:
			w.Header().Set(sessionHeader, rand.Text())
		case methodCall:
			h.running.Store(key, &cancel)
			defer h.running.CompareAndDelete(key, &cancel)
		case methodCancel:
			key.id = cancelledID(request.Params)
			if cancel, ok := h.running.Load(key); ok && key.session != "" {
				(*cancel.(*context.CancelFunc))()
			}
		}
	}

	sdk := newSDK(target, h.Version, func(call mcp.ToolHandler) mcp.ToolHandler {
		return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(wanted, cancel)()
			return call(ctx, request)
		}
	})
	r.Body = io.NopCloser(bytes.NewReader(body))
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdk }, &mcp.StreamableHTTPOptions{
		Stateless: true, PropagateRequestCancellation: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: MaxMessage,
	}).ServeHTTP(escapingResponse{w}, r)
}

// escapingResponse keeps a cell's U+0085 from ending a line of the event stream.
type escapingResponse struct{ http.ResponseWriter }

func (e escapingResponse) Write(data []byte) (int, error) {
	return jsonio.EscapeControls(e.ResponseWriter).Write(data)
}

func (e escapingResponse) Unwrap() http.ResponseWriter { return e.ResponseWriter }
