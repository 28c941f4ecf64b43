package markdown

import (
	"strings"
	"testing"
)

func TestWhatWouldGrowStaysText(t *testing.T) {
	table := strings.Repeat("|a", 500) + "\n" + strings.Repeat("|-", 500) + "\n"
	for source, want := range map[string]string{
		table + strings.Repeat("|1", 500):                                          "<table>",
		"![](data:image/png;base64," + strings.Repeat("A", 2*maxSize) + ")":        "<p><img",
		table + strings.Repeat("a\n", 500):                                         "<pre>",
		"[a]: " + strings.Repeat("x", 2000) + "\n\n" + strings.Repeat("[a] ", 500): "<pre>",
		strings.Repeat("a ", maxSize):                                              "<pre>",
	} {
		if got := New().UnsafeHTML(source); !strings.HasPrefix(got, want) {
			t.Errorf("%.20q gave %.20q, want %s", source, got, want)
		}
	}
}
