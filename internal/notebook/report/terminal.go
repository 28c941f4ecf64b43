package report

import (
	"fmt"
	"html"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/term/ansi"
)

// terminalHTML returns what a terminal would show of text: its colours, and of a line that was
// drawn again and again, such as a progress bar, the last state.
func terminalHTML(text string) string {
	var s screen
	new(ansi.Scanner).Scan(text, func(t ansi.Token) {
		switch t.Final {
		case 0:
			s.write(t.Text)
		case 'm':
			s.pen.apply(t.Text)
		}
	})
	s.flush()
	return strings.TrimSuffix(s.out.String(), "\n")
}

type screen struct {
	out      strings.Builder
	line     []run
	pen      pen
	returned bool // a carriage return came, so the next text replaces the line
}

type run struct {
	text string
	pen  pen
}

func (s *screen) write(text string) {
	for text != "" {
		end := strings.IndexAny(text, "\n\r\b")
		if end < 0 {
			end = len(text)
		}
		switch {
		case end > 0:
			if s.returned {
				s.line, s.returned = s.line[:0], false
			}
			s.line = append(s.line, run{text[:end], s.pen})
		case text[0] == '\n':
			s.flush()
			s.out.WriteByte('\n')
		case text[0] == '\r':
			s.returned = true
		case len(s.line) > 0:
			last := &s.line[len(s.line)-1]
			_, size := utf8.DecodeLastRuneInString(last.text)
			last.text = last.text[:len(last.text)-size]
			if last.text == "" {
				s.line = s.line[:len(s.line)-1]
			}
		}
		text = text[max(end, 1):]
	}
}

func (s *screen) flush() {
	for _, r := range s.line {
		if r.pen == (pen{}) {
			s.out.WriteString(html.EscapeString(r.text))
		} else {
			fmt.Fprintf(&s.out, `<span style="%s">%s</span>`, r.pen.css(), html.EscapeString(r.text))
		}
	}
	s.line, s.returned = s.line[:0], false
}

// pen is a terminal's text style. Colours are CSS values.
type pen struct {
	colour, background           string
	bold, dim, italic, underline bool
}

func (p *pen) css() (css string) {
	for _, rule := range [...]struct {
		on   bool
		text string
	}{
		{p.colour != "", "color:" + p.colour}, {p.background != "", "background:" + p.background},
		{p.bold, "font-weight:600"}, {p.dim, "opacity:.7"}, {p.italic, "font-style:italic"}, {p.underline, "text-decoration:underline"},
	} {
		if rule.on {
			css += rule.text + ";"
		}
	}
	return css
}

// apply changes the style as the parameters of a "select graphic rendition" sequence say.
func (p *pen) apply(params string) {
	var codes []int
	for field := range strings.SplitSeq(strings.NewReplacer("::", ";", ":", ";").Replace(params), ";") {
		code, _ := strconv.Atoi(field)
		codes = append(codes, min(code, 255))
	}
	for len(codes) > 0 {
		code := codes[0]
		codes = codes[1:]
		switch code {
		case 0:
			*p = pen{}
		case 1:
			p.bold = true
		case 2:
			p.dim = true
		case 22:
			p.bold, p.dim = false, false
		case 3, 23:
			p.italic = code == 3
		case 4, 24:
			p.underline = code == 4
		default:
			codes = p.applyColour(code, codes)
		}
	}
}

// applyColour returns the codes that are left after the colour's own.
func (p *pen) applyColour(code int, rest []int) []int {
	target, shade, first := &p.colour, code%10, 0
	switch code / 10 {
	case 3:
	case 4:
		target = &p.background
	case 9:
		first = 8
	case 10:
		target, first = &p.background, 8
	default:
		return rest
	}
	switch {
	case shade < 8:
		*target = palette(first + shade)
	case shade == 9:
		*target = ""
	case len(rest) >= 2 && rest[0] == 5:
		*target, rest = palette(rest[1]), rest[2:]
	case len(rest) >= 4 && rest[0] == 2:
		*target, rest = rgb(rest[1], rest[2], rest[3]), rest[4:]
	}
	if target == &p.background && shade < 8 { // full strength would drown the text on a light page
		*target += "55"
	}
	return rest
}

// palette returns one of a terminal's 256 colours, with the first 16 chosen for a light page.
func palette(n int) string {
	switch {
	case n < 16:
		return [...]string{
			"#24292f", "#cf222e", "#1a7f37", "#b08800", "#0969da", "#8250df", "#1b7c83", "#6e7781",
			"#57606a", "#a40e26", "#116329", "#9a6700", "#218bff", "#a475f9", "#3192aa", "#8c959f",
		}[n]
	case n < 232:
		levels := [...]int{0, 95, 135, 175, 215, 255}
		return rgb(levels[(n-16)/36], levels[(n-16)/6%6], levels[(n-16)%6])
	default:
		grey := 8 + 10*(n-232)
		return rgb(grey, grey, grey)
	}
}

func rgb(r, g, b int) string { return fmt.Sprintf("#%02x%02x%02x", r, g, b) }
