package pool

import (
	"reflect"
	"testing"
	"time"
)

// Settings that are accepted come back the same from their record, and the rest are refused as invalid.
func FuzzParseSettings(f *testing.F) {
	for _, seed := range []string{
		`{"language": "node", "shell": "auto", "memory": "1.5g", "disk": 4096, "timeout_s": 0.5, "idle_s": 1e9}`,
		`{"env": {"A": "\ud800"}, "labels": {}, "allow": ["gpu", "CONNECT Example.org.", "read=/a/../b", "gpu"]}`,
		`{"allow": []}`, `{"allow": [null]}`, `{"memory": 1e18, "env": null}`, `{"Memory": 1}`, `[`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		settings, err := ParseSettings(data)
		if err != nil {
			if kindOf(err) != Invalid {
				t.Fatal(err)
			}
			return
		}
		stored := new(Sandbox).record(time.Time{}, settings, "").Settings
		if again, err := ParseSettings(stored); err != nil || !reflect.DeepEqual(again, settings) {
			t.Fatalf("%+v was stored as %s, and read as %+v, %v", settings, stored, again, err)
		}
	})
}
