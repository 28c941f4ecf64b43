package markdown

import (
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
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

func fill(unit string) string { return strings.Repeat(unit, 120_000/len(unit)) }

func TestWhatWouldTakeQuadraticTimeStaysText(t *testing.T) {
	testenv.Slow(t)
	sources := []string{"|a|\n|-|\n" + fill("|`\\|`|\n")}
	for _, unit := range []string{"[a](", "[a](<", "[", "![[]()", "*a_ ", "a**b c* ", "x <!--", "x <?", "`a ``", ">", "- ", "1. ", "[a]: b\n"} {
		sources = append(sources, "x\n\n"+fill(unit)+"a")
	}
	for _, source := range sources {
		if got := New().UnsafeHTML(source); !strings.HasPrefix(got, "<pre>") {
			t.Errorf("%.20q gave %.20q", source, got)
		}
	}
}

func TestLongOrdinaryMarkdownIsRendered(t *testing.T) {
	testenv.Slow(t)
	const sentence = "Some *text* with a [link](https://example.org/a_b), `code`, $x_1$ and <b>HTML</b>. "
	for _, source := range []string{
		fill(strings.Repeat(sentence, 20) + "\n\n"), fill("- " + sentence + "\n"), "|a|b|\n|-|-|\n" + fill("|1|"+sentence+"|\n"),
		"```\n" + fill("a[i] = b_c * d\n"), strings.Repeat("![](data:image/png;base64,"+fill("A")+")\n", 8),
	} {
		if got := New().UnsafeHTML(source); strings.HasPrefix(got, "<pre>") && !strings.HasPrefix(got, "<pre><code>") {
			t.Errorf("%.20q stayed text", source)
		}
	}
}
