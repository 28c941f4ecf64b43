package report

import (
	"strings"

	"github.com/gorilla/css/scanner"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxSheet bounds the style sheets of one output, in bytes.
const maxSheet = 4 << 20

// scopedSheet returns the style sheets of source, such as a pandas Styler's, as one style element that
// holds only inside its parent. It returns "" if source has controls or scripts: a report drops those,
// and the sheets would hide what they open.
func scopedSheet(source string) string {
	var rules strings.Builder
	for z := html.NewTokenizer(strings.NewReader(source)); z.Next() != html.ErrorToken; {
		switch name, _ := z.TagName(); atom.Lookup(name) {
		case atom.Input, atom.Script:
			return ""
		case atom.Style:
			if z.Raw()[1] == '/' || z.Next() != html.TextToken {
				continue
			}
			if sheet := string(z.Text()); rules.Len()+len(sheet) <= maxSheet {
				rules.WriteString(containedRules(sheet))
			}
		}
	}
	if rules.Len() == 0 {
		return ""
	}
	return "<style>@scope {" + rules.String() + "}</style>"
}

// containedRules returns sheet without its comments, or "" if it could close the block or the element
// that it is put in, or names anything to load.
func containedRules(sheet string) string {
	var out strings.Builder
	var closers []byte
	for tokens := scanner.New(sheet); ; {
		token := tokens.Next()
		text := strings.ToLower(token.Value)
		switch token.Type {
		case scanner.TokenEOF:
			if len(closers) > 0 {
				return ""
			}
			return out.String()
		case scanner.TokenComment:
			out.WriteByte(' ')
			continue
		case scanner.TokenError, scanner.TokenURI:
			return ""
		case scanner.TokenAtKeyword:
			if text != "@media" && text != "@supports" {
				return ""
			}
		case scanner.TokenFunction:
			if strings.Contains(text, "url") || strings.Contains(text, "image") || text == "src(" {
				return ""
			}
			closers = append(closers, ')')
		case scanner.TokenChar:
			if at := strings.Index("([{", text); at >= 0 {
				closers = append(closers, ")]}"[at])
			} else if strings.Contains(")]}", text) {
				if len(closers) == 0 || closers[len(closers)-1] != text[0] {
					return ""
				}
				closers = closers[:len(closers)-1]
			}
		}
		if strings.ContainsAny(text, `<\`) {
			return ""
		}
		out.WriteString(token.Value)
	}
}
