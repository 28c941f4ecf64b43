package language

// Python runs on the user's own CPython.
var Python = &Language{
	Name: "python", Title: "Python", Manual: "https://docs.python.org/3/",
	Jupyter: Jupyter{
		Name: "python", MIMEType: "text/x-python", Extension: ".py", Pygments: "ipython3", Exporter: "python",
		CodeMirror: `{"name":"ipython","version":3}`, // both shells take ! and % lines, so editors should too
	},
	Extensions: []string{".py"},
	Shebangs:   []string{"python"},
	Probe:      "print(6 * 7)",
	Program:    "python3",
	Shim: &Shim{
		Args: func(dir string, _ int64) []string {
			// -u also unbuffers the printf of C code.
			return []string{"-u", "-c", "import sys; sys.path[0] = '" + dir + "'; import _kern_shim; _kern_shim.main()"}
		},
		CompileArgs: func(dir string) []string { return []string{"-I", "-S", "-m", "compileall", "-q", dir} },
		Shells:      true,
		Checkpoints: true,
	},
}
