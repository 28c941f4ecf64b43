package outfilter

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/microcosm-cc/bluemonday"
)

var (
	// proseElements may stand in the front end's own page.
	proseElements = wordSet(`abbr b bdi big blockquote br caption center cite code col colgroup dd del details dfn div dl dt em
		figcaption figure font h1 h2 h3 h4 h5 h6 hr i img ins kbd li mark ol p pre q s samp small span strike strong sub summary
		sup table tbody td tfoot th thead tr tt u ul var`)
	// framedElements put the output in a frame.
	framedElements = wordSet(`article aside audio button fieldset footer header input label legend main meter nav option progress
		section select source video
		svg circle clippath defs ellipse g line lineargradient marker path polygon polyline radialgradient rect stop symbol text tspan use
		math mfrac mi mn mo mover mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover`)

	embeddedMedia = pattern(`^data:(image/(png|jpeg|gif|webp|bmp|svg\+xml)|(audio|video)/[a-z0-9-]+);base64,`)
)

// commonPolicy allows no attribute that takes an address, but for pictures that are embedded.
func commonPolicy() *bluemonday.Policy {
	p := bluemonday.NewPolicy()
	p.AllowNoAttrs().OnElements(slices.Collect(maps.Keys(proseElements()))...)
	p.AllowAttrs(strings.Fields("align alt border color colspan dir height open rowspan span start title valign width")...).Globally()
	p.AllowAttrs("src").Matching(embeddedMedia()).OnElements("img")
	return p
}

// pagePolicy is for HTML in the front end's own page. Ids, names, classes and data attributes mean something
// to its scripts (JupyterLab runs the command in data-commandlinker-command), so they go.
var pagePolicy = sync.OnceValue(func() *bluemonday.Policy {
	p := commonPolicy()
	p.AllowAttrs("class").Matching(pattern(`^dataframe$`)()).OnElements("table")
	// bluemonday's own checks of some properties take exponential time.
	p.AllowStyles(strings.Fields(`background background-color border border-bottom border-collapse border-left border-radius
		border-right border-top color font-family font-size font-style font-weight height line-height max-height max-width
		overflow overflow-x overflow-y padding padding-bottom padding-left padding-right padding-top text-align text-decoration
		vertical-align white-space width`)...).MatchingHandler(isInert).Globally()
	return p
})

// framePolicy is for HTML in a frame, where any CSS is harmless. The frame's own rules would let a click
// follow a link, and let a link element look up a name, so its content is checked too.
var framePolicy = sync.OnceValue(func() *bluemonday.Policy {
	p := commonPolicy()
	p.AllowNoAttrs().OnElements(slices.Collect(maps.Keys(framedElements()))...)
	p.AllowAttrs(strings.Fields(`checked class controls disabled for hidden id loop max min name selected style type value
		clip-path cx cy d display dx dy fill fill-opacity fill-rule font-family font-size font-weight mathvariant offset opacity points
		preserveaspectratio r rx ry stop-color stroke stroke-dasharray stroke-linecap stroke-linejoin stroke-opacity stroke-width
		text-anchor transform viewbox x x1 x2 y y1 y2`)...).Globally()
	p.AllowAttrs("src").Matching(embeddedMedia()).OnElements("audio", "video", "source")
	p.AllowAttrs("href", "xlink:href").Matching(pattern(`^#[\w.-]+$`)()).OnElements("use")
	return p
})
