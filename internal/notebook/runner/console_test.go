package runner

import (
	"testing"
	"time"
)

func TestProgressBar(t *testing.T) {
	if got, want := progressBar(1, 4, 8, 63500*time.Millisecond), "25% |██      | (1/4) [1m3s]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
