package markdown

import (
	"html"
	"strings"
	"testing"
)

func TestFormulasAreKeptAsTyped(t *testing.T) {
	for _, tex := range []string{
		"$a*b*c$", `$\{x\} \\ y_1 + z_2$`, "$ x $", `$ \alpha$`, `$\$5$`, "$a<b>c$", "$|x|$", "$$a$$",
		"$$\na\n- b\n=\n# c\n$$", "$a +\nb_1$", `\(a_1 * b_2 * c\)`, "\\[\nx^2\n\\]",
		"\\begin{align*}\na &= b \\\\\n* c\n\\end{align*}",
	} {
		want := `<code class="tex">` + html.EscapeString(tex) + "</code>"
		for _, around := range []string{"%", "a **%** b", "| a |\n|-|\n| % |", "<div>\n%\n</div>", "- a\n  %"} {
			if got := New().UnsafeHTML(strings.Replace(around, "%", tex, 1)); !strings.Contains(got, want) {
				t.Errorf("%q in %q gave %q", tex, around, got)
			}
		}
	}
}

func TestWhatIsNoFormula(t *testing.T) {
	for source, want := range map[string]string{
		"$5 or *$6*":                  "$5 or <em>$6</em>",
		"5$ or 6$":                    "5$ or 6$",
		"$MY_HOME and $PATH":          "$MY_HOME and $PATH",
		`\$a\$ \[1\]`:                 "$a$ [1]",
		"`$a` and `b$`":               "<code>$a</code> and <code>b$</code>",
		"```\n$a<b$ \\\\(c\\\\)\n```": "<code>$a&lt;b$ \\\\(c\\\\)\n</code>",
		"$a\n\nb_1$":                  "<p>$a</p>",
		"[a](/$b$)":                   `href="/$b$"`,
		`\\(a\\)`:                     `<code class="tex">\(a\)</code>`,
		"> $$\n> a\n> $$":             "<code class=\"tex\">$$\n a\n $$</code>",
		fill(`\begin{a} $b$ `):        `\begin{a}`,
	} {
		if got := New().UnsafeHTML(source); !strings.Contains(got, want) {
			t.Errorf("%.40q gave %.80q, want %q", source, got, want)
		}
	}
}

// With no Markdown in between, the formulas go back where they were.
func FuzzFormulas(f *testing.F) {
	for _, seed := range []string{"$a$ $$b$$ $", `\begin{a}\end{a}\\(b\\)\`, "> $a\n> b_1$ `$`"} {
		f.Add(seed)
	}
	c := New()
	f.Fuzz(func(t *testing.T, source string) {
		text, lifted := c.formulas.lift(source)
		var out strings.Builder
		if err := lifted.write(html.EscapeString(text), false, &out); err != nil || html.UnescapeString(out.String()) != source {
			t.Errorf("%q became %q, then %q", source, text, out.String())
		}
		c.UnsafeHTML(source)
	})
}
