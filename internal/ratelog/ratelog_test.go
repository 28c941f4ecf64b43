package ratelog

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFloodIsCutAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := New(slog.New(slog.NewTextHandler(&out, nil)))
		for range 1000 {
			log.Warn("flood")
		}
		log.Warn("another")
		if got := strings.Count(out.String(), "flood"); got != burst || !strings.Contains(out.String(), "another") {
			t.Fatalf("logged:\n%s", out.String())
		}
		time.Sleep(window)
		log.Warn("flood")
		if !strings.HasSuffix(out.String(), "msg=flood not_logged=990\n") {
			t.Fatalf("logged:\n%s", out.String())
		}
	})
}
