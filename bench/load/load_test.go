package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
	"github.com/kern-kernel/kern-kernel/web"
)

// The server is in this process, so that the race detector sees it under load. That also makes its
// memory meaningless, so only the command checks that.
func TestSmallLoad(t *testing.T) {
	testenv.Slow(t)
	for _, engine := range []warmbox.Engine{warmbox.EngineBuiltin, warmbox.EngineKern} {
		t.Run(string(engine), func(t *testing.T) {
			t.Setenv("KERN_BIN", testenv.Kern(t))
			handler, err := web.New(t.Context(), web.Config{Sandbox: cellrunner.Config{Engine: engine, Python: testenv.Python(t)}})
			if err != nil {
				t.Fatal(err)
			}
			listening := httptest.NewServer(handler)
			defer listening.Close()
			defer handler.Close()

			size := size{kernels: 6, clients: 7, cells: 30}
			figures, err := measure(server{listening.Listener.Addr().String(), handler.Token()}, size)
			if err != nil {
				t.Fatal(err)
			}
			// A cell's client gets five messages, and its kernel's listener four.
			if least := size.clients * size.cells * 9; figures.messages < least {
				t.Errorf("%d messages were checked; want at least %d", figures.messages, least)
			}
			var report strings.Builder
			figures.print(&report)
			if !strings.Contains(report.String(), "7 clients ran 210 cells") {
				t.Errorf("the report is:\n%s", &report)
			}

			if _, err := measureSandboxes(server{listening.Listener.Addr().String(), handler.Token()}, 20, 3); err != nil {
				t.Error(err)
			}
		})
	}
}
