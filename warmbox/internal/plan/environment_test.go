package plan

import (
	"slices"
	"testing"
)

func TestThreadPoolsFitTheCaps(t *testing.T) {
	if env := ThreadPools(128, 256, 0); !slices.Contains(env, "OPENBLAS_NUM_THREADS=32") {
		t.Error(env)
	}
	if env := ThreadPools(16, 256, 1.5); !slices.Contains(env, "OMP_NUM_THREADS=2") {
		t.Error(env)
	}
	if env := ThreadPools(16, 256, 0); env != nil {
		t.Error(env)
	}
}
