package cellrunner_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

func wheel(t *testing.T, version string) []byte {
	var file bytes.Buffer
	archive, info := zip.NewWriter(&file), "pantry-"+version+".dist-info/"
	for name, text := range map[string]string{
		"pantry.py":               fmt.Sprintf("VERSION = %q\ndef main(): print('pantry', VERSION)\n", version),
		info + "METADATA":         "Metadata-Version: 2.1\nName: pantry\nVersion: " + version + "\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": "[console_scripts]\npantry = pantry:main\n",
		info + "RECORD":           "",
	} {
		w, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(w, text)
		must(t, err)
	}
	must(t, archive.Close())
	return file.Bytes()
}

func npmPackage(t *testing.T) []byte {
	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	archive := tar.NewWriter(zipped)
	for name, text := range map[string]string{
		"package.json": `{"name": "larder", "version": "1.0.0", "type": "module", "exports": "./index.js"}`, "index.js": "export const jars = 12",
	} {
		must(t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))}))
		_, err := io.WriteString(archive, text)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, zipped.Close())
	return file.Bytes()
}

// serveIndex serves pip and npm over TLS on loopback, and makes it the user's index through their own settings.
func serveIndex(t *testing.T) (server *httptest.Server, requests *atomic.Int64) {
	requests, mux := new(atomic.Int64), http.NewServeMux()
	server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	serve := func(path, kind string, body []byte) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			_, _ = w.Write(body)
		})
	}
	page := ""
	for _, version := range []string{"1.0", "2.0"} {
		name := "/pantry-" + version + "-py3-none-any.whl"
		page += fmt.Sprintf(`<a href="%s">%[1]s</a>`, name)
		serve(name, "application/zip", wheel(t, version))
	}
	serve("/simple/pantry/", "text/html", []byte(page))
	serve("/larder.tgz", "application/gzip", npmPackage(t))
	serve("/larder", "application/json", fmt.Appendf(nil,
		`{"name":"larder","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"larder","version":"1.0.0","dist":{"tarball":"%s/larder.tgz"}}}}`, server.URL))

	dir := t.TempDir()
	ca := filepath.Join(dir, "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(dir+"/pip.conf", []byte("[global]\nindex-url = "+server.URL+"/simple\n"), 0o600))
	must(t, os.WriteFile(dir+"/npmrc", []byte("audit=false\nregistry="+server.URL+"\ncafile="+ca+"\n"), 0o600))
	for name, value := range map[string]string{
		"PIP_CONFIG_FILE": dir + "/pip.conf", "PIP_CERT": ca, "REQUESTS_CA_BUNDLE": ca, "NPM_CONFIG_USERCONFIG": dir + "/npmrc",
		"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "PIP_INDEX_URL": server.URL + "/simple", "PIP_EXTRA_INDEX_URL": "", "PIP_FIND_LINKS": "",
		"NPM_CONFIG_REGISTRY": server.URL, "npm_config_registry": server.URL,
	} {
		t.Setenv(name, value)
	}
	return server, requests
}

func TestSetupIsTheOnlyNetworkWindow(t *testing.T) {
	server, requests := serveIndex(t)
	for _, engine := range []warmbox.Engine{warmbox.EngineBuiltin, warmbox.EngineKern} {
		cfg := configFor(t, engine)
		cfg.Workspace, cfg.Setup, cfg.DepsReadOnly = t.TempDir(), "python -m pip install -r requirements.txt", true
		write := func(name, text string) {
			must(t, os.WriteFile(filepath.Join(cfg.Workspace, name), []byte(text), 0o600))
		}
		write("requirements.txt", "pantry==1.0")
		write("pip.py", "raise SystemExit('the set-up ran what a cell planted')")

		progress, k := "", kernel(t, cfg)
		r := run(t, k, cell{Code: "import pantry\nprint(pantry.VERSION)", OnEvent: func(e cellrunner.Event) {
			if e.Kind == cellrunner.EventProgress {
				progress += e.Text
			}
		}})
		equal(t, describe(r), describe(&result{Stdout: "1.0\n"}))
		contains(t, progress, "Successfully installed pantry-1.0")
		seen := requests.Load()
		wantError(t, run(t, k, cell{Code: fmt.Sprintf("import urllib.request\nurllib.request.urlopen(%q)", server.URL)}), "URLError", 1, "refused")
		wantError(t, run(t, k, cell{Code: "open('.deps/pantry.py', 'w')"}), "OSError", 1, "Read-only")
		equal(t, run(t, k, cell{Argv: []string{"pantry"}}).Stdout, "pantry 1.0\n")

		equal(t, ok(t, open(t, cfg), "import pantry\npantry.VERSION"), "'1.0'")
		equal(t, requests.Load(), seen)
		if engine == warmbox.EngineBuiltin {
			write("requirements.txt", "pantry==2.0")
			equal(t, ok(t, open(t, cfg), "import importlib.metadata, pantry\npantry.VERSION, importlib.metadata.version('pantry')"), "('2.0', '2.0')")
		}
	}
}

func TestACellWithANetworkTrustsTheUsersCertificates(t *testing.T) {
	serveIndex(t)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"} {
		t.Setenv(name, "") // with one, the set-up box would do the work
	}
	cfg := configFor(t, warmbox.EngineBuiltin)
	cfg.Network = true
	contains(t, ok(t, open(t, cfg), "%pip install pantry\nimport pantry\n!npm install larder\n!ls node_modules"), "pantry-2.0", "larder")
}

func TestSetupWithNpm(t *testing.T) {
	serveIndex(t)
	cfg := configFor(t, warmbox.EngineKern)
	cfg.Language, cfg.Setup = cellrunner.Node, "npm install larder"
	sandbox := open(t, cfg)
	equal(t, ok(t, sandbox, "import { jars } from 'larder'\njars"), "12")
	files, err := sandbox.Workspace().List("")
	must(t, err)
	equal(t, len(files), 0)
}

func TestAFailedSetupStopsEveryCellAndKeepsTheEarlierPackages(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace, cfg.Setup = t.TempDir(), "echo 'A = 1' > .deps/first.py"
	ok(t, open(t, cfg), "import first")
	failing := cfg
	failing.Setup = "echo 'no such package' >&2; exit 9"
	sandbox := open(t, failing)
	for _, c := range []cell{{Code: "1"}, {Argv: []string{"true"}}} {
		wantFault(t, run(t, sandbox, c), cellrunner.FaultStartupFailed, 125, "--setup", "code 9", "no such package")
	}
	cfg.Setup = ""
	ok(t, open(t, cfg), "import first")
}

func TestNoOptionOfPythonLeadsTheSetupToAPlantedModule(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace, cfg.Python = t.TempDir(), testenv.Tool(t, "python-oldest/bin/python")
	for _, name := range []string{"pip.py", "platform.py", "sitecustomize.py"} {
		put(t, filepath.Join(cfg.Workspace, name), "open('/workspace/ran', 'w')")
	}
	cfg.Env = []string{"PYTHONPATH=/workspace"}
	cfg.Setup = `set -e; pip() { echo "pip $*" >> log; }
python -u -m pip a; python -E -W ignore -um pip b; python3.9 -Smpip c
python -m platform; python3 -u -E -m platform; python3.9 -Sc 'import platform'
env python -W ignore -uE -m platform; sh -c 'python -S -m platform'; "` + cfg.Python + `" -E -m platform
python -c 'import sys; print(*sys.argv[1:])' -E -m pip >> log`
	equal(t, run(t, open(t, cfg), cell{Argv: []string{"sh", "-c", "cat log; ls ran"}}).Stdout, "pip a\npip b\npip c\n-E -m pip\n")
}

func TestOnlyTheFilesThatTheSetupNamesMakeItRunAgain(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace, cfg.Setup = t.TempDir(), "echo pip install cowsay==1.0 -r needs >> log"
	runs := func() string { return run(t, open(t, cfg), cell{Argv: []string{"grep", "-c", "pip", "log"}}).Stdout }
	equal(t, runs(), "1\n")
	for _, name := range []string{"pip", "install", "cowsay/setup.py", "1.0", "-r"} {
		put(t, filepath.Join(cfg.Workspace, name), "planted")
	}
	equal(t, runs(), "1\n")
	put(t, cfg.Workspace+"/needs", "flour")
	equal(t, runs(), "2\n")
}

func TestSetupUsesNothingThatACellPlanted(t *testing.T) {
	cfg := builtin(t)
	cfg.Workspace, cfg.Python = t.TempDir(), testenv.Tool(t, "python-oldest/bin/python")
	ok(t, open(t, cfg), `import os, pathlib
os.makedirs(".deps", exist_ok=True)
pathlib.Path(".deps/.npmrc").write_text("script-shell=/workspace/planted")
pathlib.Path("platform.py").write_text("raise SystemExit('the set-up ran what a cell planted')")
os.symlink("/etc/passwd", "package.json")`)
	cfg.Setup = "python -m platform --terse && test ! -e .deps/.npmrc && npm --version"
	wantFault(t, run(t, open(t, cfg), cell{Code: "1"}), cellrunner.FaultStartupFailed, 125, "output:\nLinux", "package.json is a link")
}
