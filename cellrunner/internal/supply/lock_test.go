package supply

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
)

func TestOnlyTheSameWorkspaceWaitsForASetup(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	var unlocks []func()
	for n := range 300 {
		unlock, err := lockSetup(t.Context(), fmt.Sprint("/workspace/", n), func() { t.Fatalf("workspace %d had to wait", n) })
		if err != nil {
			t.Fatal(err)
		}
		unlocks = append(unlocks, unlock)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	if _, err := lockSetup(ctx, "/workspace/7", giveUp); !errors.Is(err, context.Canceled) {
		t.Errorf("a second lock on one workspace gave %v", err)
	}
	for _, unlock := range unlocks {
		unlock()
	}
	if left, _ := filepath.Glob(temp + "/*/*"); len(left) > 0 {
		t.Errorf("%d lock files are left", len(left))
	}
}
