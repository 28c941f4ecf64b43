package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/browserlib"
)

//go:embed report.js
var chartScript string

// scripts returns the elements that draw the page's formulas and charts, and what the content security
// policy must allow for them. Both are empty for a page that has neither.
func (p *page) scripts() (elements, policy string) {
	var out strings.Builder
	var allowed []string
	write := func(kind, code string) {
		sum := sha256.Sum256([]byte(code))
		allowed = append(allowed, "'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'")
		fmt.Fprintf(&out, "<script %s>%s</script>\n", kind, code)
	}
	if !p.noScripts && strings.Contains(p.String(), ` class="tex">`) {
		fmt.Fprintf(&out, "<style>%s</style>\n", browserlib.Text(browserlib.KaTeXStyle))
		write(`data-library="`+browserlib.KaTeX+`"`, string(browserlib.Text(browserlib.KaTeX)))
		write(`type="module"`, string(browserlib.Text(browserlib.TeX))+`document.querySelectorAll(".tex").forEach(typeset);`)
	}
	for _, name := range []string{browserlib.Plotly, browserlib.Vega} {
		if p.libraries[name] {
			fmt.Fprintf(&out, "<script type=\"application/gzip\" data-library=\"%s\">%s</script>\n",
				name, base64.StdEncoding.EncodeToString(browserlib.Gzipped(name)))
		}
	}
	if len(p.libraries) > 0 {
		// A frame that is made from text has the page's policy. The libraries compile code as they draw.
		write(`type="text/plain" data-library="`+browserlib.Frame+`"`, string(browserlib.Text(browserlib.Frame)))
		write(`type="module"`, chartScript)
		allowed = append(allowed, "'unsafe-eval'")
	}
	if len(allowed) == 0 {
		return "", ""
	}
	return out.String(), "; font-src data:; script-src " + strings.Join(allowed, " ")
}
