package web

import (
	"bufio"
	"context"
	"net"
	"net/http"

	"github.com/gorilla/websocket"

	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/kernelproto"
)

const maxSessionID = 256

func checkChannelsRequest(r *http.Request) error {
	if len(r.URL.Query().Get("session_id")) > maxSessionID {
		return badRequest("A session_id may have %d bytes.", maxSessionID)
	}
	if !websocket.IsWebSocketUpgrade(r) {
		return badRequest("This route is a WebSocket. To run a cell in one request, POST to execute.")
	}
	return nil
}

func (s *Server) serveSandboxChannels(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	if err := checkChannelsRequest(r); err != nil { // before a box is started for it
		return err
	}
	k, release, err := sandbox.Kernel()
	if err != nil {
		return err
	}
	defer release()
	return s.serveChannels(w, r, k)
}

// serveChannels returns when the WebSocket has ended.
func (s *Server) serveChannels(w http.ResponseWriter, r *http.Request, k *pool.Kernel) error {
	if err := checkChannelsRequest(r); err != nil {
		return err
	}
	mailbox, err := k.Hub().Join(r.URL.Query().Get("session_id"))
	if err != nil {
		return err
	}
	defer k.Touch()
	defer mailbox.Leave()

	ws, err := upgrade(w, r, string(kernelproto.FramingV1))
	if ws == nil {
		return err
	}
	defer context.AfterFunc(callerOf(r).Valid, func() { ws.Close() })()
	var resumeFrom *string
	if from := r.URL.Query()["resume_from"]; from != nil {
		resumeFrom = &from[0]
	}
	mailbox.Serve(ws, r.UserAgent(), resumeFrom, func(channel kernelproto.Channel, m *kernelproto.Message, err error) {
		if err != nil {
			s.peerLog.Warn("bad frame dropped", "kernel", k.ID, "error", err)
			return
		}
		k.Handle(channel, m, mailbox)
	})
	return nil
}

// upgrade takes the connection over. It returns two nils if that broke afterwards.
func upgrade(w http.ResponseWriter, r *http.Request, subprotocols ...string) (ws *websocket.Conn, err error) {
	upgrader := websocket.Upgrader{
		ReadBufferSize: 4096, WriteBufferSize: 4096, Subprotocols: subprotocols,
		CheckOrigin: func(*http.Request) bool { return true }, // the guard has done that
		Error: func(_ http.ResponseWriter, _ *http.Request, status int, reason error) {
			err = refuse(status, "bad_request", "%v", reason)
		},
	}
	ws, _ = upgrader.Upgrade(channelsHijacker{w}, r, nil)
	return ws, err
}

// channelsHijacker gives the WebSocket library a [channels.Conn] in place of the bare connection.
type channelsHijacker struct{ http.ResponseWriter }

func (w channelsHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	return channels.NewConn(conn), buffers, nil
}
