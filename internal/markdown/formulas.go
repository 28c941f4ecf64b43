package markdown

import (
	"crypto/rand"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Markdown would take a formula's *, _, \ and | for its own, and its lines for lists and headings. So
// each formula is replaced with a word before the text is parsed, and put back in the HTML.

// searchPerByte bounds the search for the ends of formulas, in bytes read for each byte of source.
const searchPerByte = 256

type formula struct {
	typed string // as in the source
	tex   string // with its delimiters, but without Markdown's escapes and quote marks
}

// formulas are those that were taken out of one text.
type formulas struct {
	mark string // starts each stand-in; no source can know it
	list []formula
}

// lift returns source with a word in the place of each formula.
func (p *formulaPatterns) lift(source string) (string, formulas) {
	f := formulas{mark: "tex" + rand.Text()[:8]}
	var out strings.Builder
	done, limit, allowance := 0, 0, searchPerByte*len(source)
	for at := 0; at < len(source) && allowance > 0; at++ {
		if source[at] != '$' && source[at] != '\\' {
			continue
		}
		if at >= limit {
			limit = len(source)
			if found := p.boundary.FindStringIndex(source[at:]); found != nil {
				limit = at + found[0]
			}
		}
		found, read := readFormula(source[at:limit])
		allowance -= read
		if found.typed == "" {
			if source[at] == '\\' || strings.HasPrefix(source[at:], "$$") {
				at++ // the next character starts no formula
			}
			continue
		}
		if strings.Contains(found.tex, "\n") && p.quoted.MatchString(source[strings.LastIndexByte(source[:at], '\n')+1:at]) {
			found.tex = p.quoteMarks.ReplaceAllString(found.tex, "\n")
		}
		out.WriteString(source[done:at] + f.mark + strconv.Itoa(len(f.list)) + "x")
		f.list = append(f.list, found)
		done = at + len(found.typed)
		at = done - 1
	}
	return out.String() + source[done:], f
}

// formulaPatterns are compiled with the Converter, and not as the program starts.
type formulaPatterns struct {
	// boundary is what no formula crosses: code, and the end of a paragraph.
	boundary, quoted, quoteMarks *regexp.Regexp
}

func newFormulaPatterns() *formulaPatterns {
	return &formulaPatterns{
		boundary:   regexp.MustCompile("`|~~~|</?(code|pre)\\b|\n[ \t\r>]*\n"),
		quoted:     regexp.MustCompile(`^ *>`),
		quoteMarks: regexp.MustCompile(`\n( *>)+`),
	}
}

// delimiters returns those of the formula that text may start with.
func delimiters(text string) (left, right string) {
	for _, pair := range [...][2]string{{"$$", "$$"}, {"$", "$"}, {`\\(`, `\\)`}, {`\\[`, `\\]`}, {`\(`, `\)`}, {`\[`, `\]`}} {
		if strings.HasPrefix(text, pair[0]) {
			return pair[0], pair[1]
		}
	}
	const longestName = 32
	if rest, ok := strings.CutPrefix(text, `\begin{`); ok {
		if name, _, ok := strings.Cut(rest[:min(len(rest), longestName)], "}"); ok {
			return `\begin{` + name + "}", `\end{` + name + "}"
		}
	}
	return "", ""
}

// readFormula returns the formula that text starts with, if any, and how many bytes it read.
func readFormula(text string) (found formula, read int) {
	left, right := delimiters(text)
	if left == "" {
		return formula{}, 0
	}
	end := len(left)
	for ; end < len(text) && !strings.HasPrefix(text[end:], right); end++ {
		if text[end] == '\\' {
			end++
		}
	}
	if end >= len(text) {
		return formula{}, end
	}
	body, after := text[len(left):end], text[end+len(right):]
	if !isFormula(left, body, after) {
		return formula{}, end
	}
	unescape := func(delimiter string) string { return strings.Replace(delimiter, `\\`, `\`, 1) }
	return formula{typed: left + body + right, tex: unescape(left) + body + unescape(right)}, end
}

// isFormula tells TeX from prices, shell variables and Markdown's escaped brackets.
func isFormula(left, body, after string) bool {
	hasTeX := strings.ContainsAny(body, `\^_{=`)
	switch {
	case strings.TrimSpace(body) == "":
		return false
	case left == `\(` || left == `\[`:
		return hasTeX
	case left != "$":
		return true
	}
	next := byte(' ')
	if after != "" {
		next = after[0] | 0x20 // in lower case, which leaves a digit as it is
	}
	spaceBefore, spaceAfter := body[0] <= ' ', body[len(body)-1] <= ' '
	if '0' <= next && next <= '9' && after[0] > ' ' || spaceAfter && !spaceBefore && 'a' <= next && next <= 'z' {
		return false
	}
	return hasTeX || spaceBefore == spaceAfter && !strings.Contains(body, "\n")
}

// restore writes page with its formulas back. Those in prose become code elements of the class "tex".
func (f formulas) restore(page string, out io.Writer) error {
	inCode := 0
	for z := html.NewTokenizer(strings.NewReader(page)); page != ""; {
		kind := z.Next()
		raw := page // an unfinished tag gives no token
		if kind != html.ErrorToken {
			raw = page[:len(z.Raw())]
		}
		page = page[len(raw):]
		if kind == html.StartTagToken || kind == html.EndTagToken {
			switch name, _ := z.TagName(); atom.Lookup(name) {
			case atom.Code, atom.Pre, atom.Script, atom.Style, atom.Textarea:
				if kind == html.StartTagToken {
					inCode++
				} else {
					inCode = max(0, inCode-1)
				}
			}
		}
		if err := f.write(raw, kind == html.TextToken && inCode == 0, out); err != nil {
			return err
		}
	}
	return nil
}

func (f formulas) write(raw string, isProse bool, out io.Writer) error {
	for i, piece := range strings.Split(raw, f.mark) {
		number, rest, _ := strings.Cut(piece, "x")
		if index, err := strconv.Atoi(number); i > 0 && err == nil && uint(index) < uint(len(f.list)) {
			piece = html.EscapeString(f.list[index].typed) + rest
			if isProse {
				piece = `<code class="tex">` + html.EscapeString(f.list[index].tex) + "</code>" + rest
			}
		}
		if _, err := io.WriteString(out, piece); err != nil {
			return err
		}
	}
	return nil
}
