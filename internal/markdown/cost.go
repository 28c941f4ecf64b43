package markdown

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// The parser may read the rest of a block again at each piece of markup, and the rest of a line at each
// level of nesting. A meter charges that worst case before the work is done, so no text takes more
// than linear time, and the same text always gets the same answer.
const (
	// The allowance is in bytes read.
	baseAllowance    = 4 << 20
	allowancePerByte = 1024
	maxAllowance     = 512 << 20
	// maxNesting bounds lists and quotes, each of which looks at every line inside it.
	maxNesting = 100
)

// tooCostly is the panic that stops the parser, which has no other way to be stopped.
type tooCostly struct{}

// meter holds what is left of one conversion's allowance.
type meter struct{ left int }

var meterKey = parser.NewContextKey()

func meteredContext(size int) parser.Context {
	pc := parser.NewContext()
	pc.Set(meterKey, &meter{left: min(baseAllowance+allowancePerByte*size, maxAllowance)})
	return pc
}

func charge(pc parser.Context, cost int) {
	m := pc.Get(meterKey).(*meter)
	m.left -= cost
	if m.left < 0 {
		panic(tooCostly{})
	}
}

// meters returns the options that call charge. Each runs before the parsers whose work it pays for.
func meters() []parser.Option {
	return []parser.Option{
		parser.WithBlockParsers(util.Prioritized(blockMeter{}, 0)),
		parser.WithParagraphTransformers(util.Prioritized(paragraphMeter{}, 0)),
		parser.WithInlineParsers(util.Prioritized(inlineMeter{}, 0)),
	}
}

func sizeOf(block ast.Node) int {
	lines := block.Lines()
	if lines.Len() == 0 {
		return 0
	}
	return lines.At(lines.Len()-1).Stop - lines.At(0).Start
}

// inlineMeter charges for links, emphasis, code and HTML. It parses nothing.
type inlineMeter struct{}

func (inlineMeter) Trigger() []byte { return []byte("[]<*_~`") }

func (inlineMeter) Parse(block ast.Node, _ text.Reader, pc parser.Context) ast.Node {
	charge(pc, sizeOf(block))
	return nil
}

// paragraphMeter charges for the definitions of links that may start a paragraph, and for the escaped
// pipes of a table, each of which is compared with all the others.
type paragraphMeter struct{}

func (paragraphMeter) Transform(paragraph *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines, source := paragraph.Lines(), reader.Source()
	for i := range lines.Len() {
		line := lines.At(i)
		content := util.TrimLeftSpace(line.Value(source))
		if len(content) > 0 && content[0] == '[' {
			charge(pc, 16*lines.Len())
		}
		charge(pc, bytes.Count(content, []byte(`\|`))*len(source))
	}
}

// blockMeter charges for opening a list or a quote. It opens nothing.
type blockMeter struct{}

func (blockMeter) Trigger() []byte { return []byte(">-+*0123456789") }

func (blockMeter) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for ; parent != nil; parent = parent.Parent() {
		depth++
	}
	if depth > maxNesting {
		panic(tooCostly{})
	}
	line, _ := reader.PeekLine()
	charge(pc, len(line))
	return nil, parser.NoChildren
}

func (blockMeter) Continue(ast.Node, text.Reader, parser.Context) parser.State { return parser.Close }
func (blockMeter) Close(ast.Node, text.Reader, parser.Context)                 {}
func (blockMeter) CanInterruptParagraph() bool                                 { return true }
func (blockMeter) CanAcceptIndentedLine() bool                                 { return false }
