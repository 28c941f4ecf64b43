package web

import (
	"net/http"
	"sync"
	"time"
)

// linkQuiet is how long a dismissed link stays open after a call. A library that has been refused waits
// for longer, and then finds the link closed before it sends anything.
const linkQuiet = 300 * time.Millisecond

// usher closes a link between two calls, so that its library opens another and loses no call.
type usher struct {
	router string // through which the link came
	close  func()

	mu              sync.Mutex
	busy, dismissed bool
	quiet           *time.Timer
}

// dismissLinks is for a router that is stopping.
func (s *Server) dismissLinks(router string) {
	for key := range s.ushers.Range {
		if u := key.(*usher); router != "" && u.router == router {
			u.dismiss()
		}
	}
}

func (u *usher) dismiss() { u.change(func() { u.dismissed = true }) }

func (u *usher) begin() (done func(), err error) {
	u.change(func() {
		u.busy = true
		if u.dismissed {
			err = refuse(http.StatusServiceUnavailable, "moving", "This link is closing, so nothing was started. Open another.")
		}
	})
	return func() { u.change(func() { u.busy = false }) }, err
}

func (u *usher) change(apply func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	apply()
	if u.quiet != nil {
		u.quiet.Stop()
	}
	if u.dismissed && !u.busy {
		u.quiet = time.AfterFunc(linkQuiet, u.close)
	}
}
