package mcpserver

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/digest"
)

const (
	progressEvery = 500 * time.Millisecond
	// progressTail is how much of the latest output is kept to find its last line in.
	progressTail = 400
)

// progress tells a client, while a cell runs, how long it has run and what it last printed.
type progress struct {
	cancel context.CancelFunc
	sender sync.WaitGroup

	mu   sync.Mutex
	tail string
}

func startProgress(ctx context.Context, client *mcp.ServerSession, token any) *progress {
	p := &progress{}
	ctx, p.cancel = context.WithCancel(ctx)
	p.sender.Go(func() {
		start, ticker := time.Now(), time.NewTicker(progressEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			seconds := time.Since(start).Seconds()
			_ = client.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: seconds, Message: p.message(seconds)})
		}
	})
	return p
}

// stop returns once no more notifications can be sent, since none may follow the reply.
func (p *progress) stop() {
	p.cancel()
	p.sender.Wait()
}

func (p *progress) observe(event cellrunner.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tail = digest.LastBytes(p.tail+digest.LastBytes(event.Text, progressTail), progressTail)
}

func (p *progress) message(seconds float64) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := strings.TrimSpace(digest.Readable(p.tail))
	if text == "" {
		return fmt.Sprintf("running for %.1f s", seconds)
	}
	return text[strings.LastIndexByte(text, '\n')+1:]
}
