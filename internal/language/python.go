package language

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// Python runs on the user's own CPython.
var Python = &Language{
	Name: "python", Title: "Python", Manual: "https://docs.python.org/3/",
	ShortTitle: "Python", Aliases: []string{"*python*", "py"},
	Jupyter: Jupyter{
		Name: "python", MIMEType: "text/x-python", Extension: ".py", Pygments: "ipython3", Exporter: "python",
		CodeMirror: `{"name":"ipython","version":3}`, // both shells take ! and % lines, so editors should too
	},
	StockKernels: []string{"python3"},
	Extensions:   []string{".py"},
	Shebangs:     []string{"python"},
	Probe:        "print(6 * 7)",
	Program:      "python3",
	CarriesKern:  true,
	Environments: []string{".venv", "venv"},
	Installers:   []string{"pip", "uv"},
	Syntax: &Syntax{
		Extensions: []string{".py", ".pyw", ".ipy"}, CodingLine: true, Magics: true,
		Comment: "#", LongQuotes: []string{`"""`, "'''"},
		Keywords: "False None True and as assert async await break class continue def del elif else except finally " +
			"for from global if import in is lambda nonlocal not or pass raise return try while with yield",
		NameSymbols: "_",
		Constants:   map[string]any{"True": true, "False": false, "None": nil},
		Assignment:  "%s = %s", Scalar: pythonScalar, Key: pythonString,
	},
	Shim: &Shim{
		Args: func(dir string, _ int64) []string {
			// -u also unbuffers the printf of C code.
			return []string{"-u", "-c", "import sys; sys.path[0] = '" + dir + "'; import _kern_shim; _kern_shim.main()"}
		},
		CompileArgs:    func(dir string) []string { return []string{"-I", "-S", "-m", "compileall", "-q", dir} },
		FindUncompiled: findUncompiled,
		CompileAdvice:  "Run `%s -m compileall -q -j0 %q` once, or install with UV_COMPILE_BYTECODE=1.",
		Shells:         true,
		Checkpoints:    true,
		Forks:          true,
		Debugger:       true,
	},
}

// findUncompiled prints the first folder whose packages mostly lack bytecode, as uv leaves them.
const findUncompiled = `import glob, os, site
for folder in site.getsitepackages():
    packages = [os.path.dirname(p) for p in glob.glob(glob.escape(folder) + "/*/__init__.py")]
    if 2 * sum(os.path.isdir(p + "/__pycache__") for p in packages) < len(packages):
        print(folder, end="")
        break`

func pythonScalar(value any) string {
	switch value := value.(type) {
	case nil:
		return "None"
	case bool:
		if value {
			return "True"
		}
		return "False"
	case string:
		return pythonString(value)
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return "float('" + strings.ToLower(strings.TrimPrefix(fmt.Sprint(value), "+")) + "')"
		}
		return string(pyjson.Float(value))
	}
	return fmt.Sprint(value)
}

// pythonString escapes as Python's unicode_escape codec does, so the cell is the same as papermill's.
func pythonString(text string) string {
	out := []byte{'"'}
	for text != "" {
		r, size := pyjson.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			r = 0xDC00 + rune(text[0]) // how Python holds a byte of a file name that is not UTF-8
		}
		text = text[size:]
		switch short := strings.IndexRune("\"\\\n\r\t", r); {
		case short >= 0:
			out = append(out, '\\', `"\nrt`[short])
		case ' ' <= r && r <= '~':
			out = append(out, byte(r))
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return string(append(out, '"'))
}
