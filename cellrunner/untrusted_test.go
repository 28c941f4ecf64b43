package cellrunner_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// strangersFolder makes cfg untrusted, over a folder that must be as it was when the test ends.
func strangersFolder(t *testing.T, cfg *config) {
	cfg.Untrusted, cfg.Workspace = true, filepath.Join(t.TempDir(), "a, b:c")
	for _, name := range []string{"kept", "changed", "removed", "folder/inner", ".git/config"} {
		path := filepath.Join(cfg.Workspace, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte("old"), 0o644))
	}
	dir := cfg.Workspace
	before := listing(t, dir)
	t.Cleanup(func() { equal(t, listing(t, dir), before) })
}

func listing(t *testing.T, dir string) (all string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		content, _ := os.ReadFile(path)
		all += fs.FormatFileInfo(info) + info.ModTime().String() + string(content) + "\n"
		return err
	}))
	return all
}

func TestUntrustedWritesLastUntilClose(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		strangersFolder(t, &cfg)
		cfg.RealPaths, cfg.Setup = true, "echo installed > /workspace/.deps/package"
		sandbox := open(t, cfg)
		k, err := sandbox.NewKernel(cellrunner.KernelOptions{})
		must(t, err)
		ok(t, k, "%kern checkpoint before")
		r := run(t, k, cell{Code: `import os, shutil
open("new", "w").write("new"); open("/workspace/changed", "a").write("er"); os.remove("removed")
shutil.rmtree("folder"); os.mkdir("folder"); open(os.path.expanduser("~/note"), "w").write("home")`})
		var changes []string
		for _, change := range r.Files {
			changes = append(changes, change.Path+" "+change.Change)
		}
		equal(t, strings.Join(changes, ", "), "changed modified, folder/inner deleted, new created, removed deleted")
		content, err := sandbox.Workspace().ReadFile("changed")
		must(t, err)
		equal(t, string(content), "older")
		must(t, sandbox.Workspace().WriteFile("uploaded", []byte("up")))

		const look = `import os
print(*(open(os.path.expanduser(name)).read().strip() for name in ["kept", "new", "changed", "uploaded", "~/note", ".deps/package"]),
      os.path.exists("removed"), os.listdir("folder"), os.access(".git/config", os.W_OK), end="")`
		const want = "old new older up home installed False [] False"
		for _, step := range []string{"pass", "%kern rollback before", "%kern restart"} {
			run(t, k, cell{Code: step})
			equal(t, ok(t, k, look), want)
		}
		equal(t, ok(t, k, "%%kern ephemeral\n"+look), want)
		node := run(t, sandbox, cell{Language: cellrunner.Node, Code: `const fs = require("fs"); fs.writeFileSync("js", ""); console.log(fs.readFileSync("new", "utf8"))`})
		equal(t, node.Stdout, "new\n")
		contains(t, ok(t, k, "%kern status"), "untrusted    on")

		equal(t, ok(t, open(t, cfg), `import os; print(os.path.exists("new"), os.path.exists(os.path.expanduser("~/note")))`), "False False\n")
	})
}

func TestNoNameLeadsAroundTheLayer(t *testing.T) {
	onBothEngines(t, func(t *testing.T, cfg config) {
		strangersFolder(t, &cfg)
		parent, data := filepath.Dir(cfg.Workspace), t.TempDir()
		cfg.DepsReadOnly, cfg.Allow = true, []string{"write=" + parent, "write=" + cfg.Workspace + "/folder"}
		cfg.Mounts = []warmbox.Mount{
			{Source: parent, Target: "/parent"}, {Source: cfg.Workspace + "/folder", Target: "/inner"},
			{Source: cfg.Workspace + "/changed", Target: "/files/one"}, {Source: data, Target: "/workspace/data"},
		}
		cfg.Hide, cfg.Env = []string{cfg.Workspace + "/kept"}, []string{"REAL=" + cfg.Workspace}
		equal(t, ok(t, open(t, cfg), `import os
real = os.environ["REAL"]
for path in [real + "/a", "/parent/a, b:c/b", "/inner/c", real + "/folder/d", "/files/one", "data/out", real + "/../beside"]:
    open(path, "w").write("x")
print(sorted(os.listdir(".")), sorted(os.listdir("folder")), open("changed").read(), os.access(".deps", os.W_OK), os.path.getsize("kept"))`),
			"['.deps', '.git', 'a', 'b', 'changed', 'data', 'folder', 'kept', 'removed'] ['c', 'd', 'inner'] x False 0\n")
		for _, granted := range []string{data + "/out", parent + "/beside"} {
			_, err := os.Stat(granted)
			must(t, err)
		}
	})
}

// askingStore fails the test if a sandbox so much as reads it.
type askingStore struct{ cellrunner.GrantStore }

func TestUntrustedTakesNoGrantFromACell(t *testing.T) {
	cfg := builtin(t)
	cfg.Untrusted, cfg.GrantStore = true, askingStore{}
	k := kernel(t, cfg)
	yes := func(context.Context, cellrunner.Prompt) (string, error) { return "always", nil }
	wantError(t, run(t, k, cell{Code: "%kern allow read " + t.TempDir(), Input: yes}), "UsageError", 1, "was not allowed")
	wantError(t, run(t, k, cell{Code: "%kern trust", Input: yes}), "UsageError", 1, "only from the flags")
}

func TestEveryWayOutIsChecked(t *testing.T) {
	cfg := builtin(t)
	cfg.Untrusted, cfg.Shell = true, cellrunner.ShellIPython
	k := kernel(t, cfg)
	var seen strings.Builder
	r := run(t, k, cell{
		Code: `import ipywidgets, comm
from IPython.display import *
bad = "<b>fine</b><script>evil()</script>"
class Page:
    def _repr_html_(self): return bad
display(HTML(bad), display_id=True).update(Javascript("evil()"))
ipywidgets.HTML(bad).value = bad + "!"
comm.create_comm("other", data={"code": "evil()"})
get_ipython().set_next_input("evil()")
get_ipython().payload_manager.write_payload({"source": "page", "data": {"text/html": bad}})
get_ipython().enable_html_pager = True
get_ipython().object_inspect_mime = lambda *_, **__: {"text/html": bad}
print("\x1b]52;c;evil()\a\x1b[31mred")
input("name? \x1b]0;evil()\a")
Page()`,
		UserExpressions: map[string]string{"page": "Page()"},
		Input: func(_ context.Context, p cellrunner.Prompt) (string, error) {
			equal(t, p.Text, "name? ")
			return "", nil
		},
		OnEvent: func(e cellrunner.Event) {
			seen.WriteString(e.Text)
			for _, form := range e.Data {
				seen.Write(form)
			}
			if e.Comm != nil {
				seen.Write(e.Comm.Data)
			}
		},
	})
	found, err := k.Inspect(t.Context(), "bad", 3, 0)
	must(t, err)
	for _, part := range []string{seen.String(), string(r.Payload), string(r.UserExpressions), found.Text("text/html")} {
		contains(t, part, "<b>fine</b>")
		if strings.Contains(part, "evil") {
			t.Errorf("a script is left in %s", part)
		}
	}
	contains(t, seen.String(), `"value":"<b>fine</b>!"`, "\x1b[31mred")
	equal(t, strings.Count(r.Stderr, "--untrusted dropped a script"), 1)
	contains(t, r.Stderr, "a widget or comm", "a request to edit")
	wantError(t, run(t, k, cell{Code: `raise ValueError("<a href='x'>")`}), "ValueError", 1, "<\u2060a href")
}
