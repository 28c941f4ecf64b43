package units

import (
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"4096": 4096, "512m": 512 << 20, "512MB": 512 << 20, "64MiB": 64 << 20, "1.5G": 3 << 29, " 2 g ": 2 << 30, "1Ki": 1024, "10b": 10,
		"": 0, "0": 0, "-1m": 0, "lots": 0, "nan": 0, "inf": 0, "1e30": 0, "1,5g": 0, "m": 0, "5i": 0,
	} {
		if got, err := ParseSize(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for bytes, want := range map[int64]string{10: "10", 128 << 20: "128m", 3 << 29: "1.5g"} {
		if got := FormatSize(bytes); got != want {
			t.Errorf("FormatSize(%d) = %q, want %q", bytes, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "90": 90 * time.Second, "0.5": 500 * time.Millisecond, "1h30m": 90 * time.Minute,
		"": 0, "0": 0, "-1s": 0, "inf": 0, "soon": 0, "1h30": 0, "5m ": 5 * time.Minute,
	} {
		if got, err := ParseDuration(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for d, want := range map[time.Duration]string{10 * time.Minute: "10m", 24 * time.Hour: "24h", 90 * time.Second: "1m30s", 30 * time.Second: "30s"} {
		if got := FormatDuration(d); got != want {
			t.Errorf("FormatDuration(%v) = %q, want %q", d, got, want)
		}
	}
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add("1.5GiB")
	f.Add("1h30m")
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(FormatDuration(d)); err != nil || again != d {
				t.Fatalf("%q is %v, and then %v, %v", text, d, again, err)
			}
		}
		if size, err := ParseSize(text); err == nil && size < 1<<59 {
			if again, err := ParseSize(FormatSize(size)); err != nil || max(again-size, size-again) > size/19 {
				t.Fatalf("%q is %v, and then %v, %v", text, size, again, err)
			}
		}
	})
}
