package testenv

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/jsonio"
)

// ImageMarker is set to "yes" in the environment of every image made here.
const ImageMarker = "FROM_TEST_IMAGE"

// PythonImage loads an image with the system's python3, sh and bash into kern, and returns its
// reference. It points kern's folders at the test's own through the environment.
func PythonImage(t testing.TB) string {
	t.Helper()
	const python = "/usr/bin/python3"
	stdlib := strings.TrimSpace(output(t, python, "-I", "-S", "-c", "import os; print(os.path.dirname(os.__file__))"))
	programs := []string{python, "/bin/sh", "/bin/bash"}
	files := append([]string(nil), programs...)
	err := filepath.WalkDir(stdlib, func(path string, entry fs.DirEntry, err error) error {
		switch name := filepath.Base(path); {
		case err != nil:
			return err
		case entry.IsDir() && (name == "test" || name == "site-packages" || name == "__pycache__" || strings.HasPrefix(name, "config-")):
			return fs.SkipDir
		case strings.HasSuffix(name, ".so"):
			programs, files = append(programs, path), append(files, path)
		case strings.HasSuffix(name, ".py"):
			files = append(files, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, word := range strings.Fields(output(t, "ldd", programs...)) {
		if filepath.IsAbs(word) && !strings.HasSuffix(word, ":") {
			files = append(files, word)
		}
	}
	return Image(t, "test-python:1", files...)
}

// Image is PythonImage for an image called ref that holds just these files of the host.
func Image(t testing.TB, ref string, files ...string) string {
	t.Helper()
	contents := map[string][]byte{"etc/image": []byte(ref)}
	for _, path := range files {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		contents[path[1:]] = data
	}
	layer := archive(t, contents)
	config := fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
		"config": {"Env": ["PATH=/usr/bin:/bin", "%s=yes"], "Entrypoint": ["/absent"], "User": "1234", "WorkingDir": "/etc"}}`,
		runtime.GOARCH, sha256.Sum256(layer), ImageMarker)
	manifest, err := jsonio.Marshal([]map[string]any{{"Config": "config.json", "RepoTags": []string{ref}, "Layers": []string{"layer.tar"}}})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	saved := filepath.Join(dir, "image.tar")
	data := archive(t, map[string][]byte{"manifest.json": manifest, "config.json": config, "layer.tar": layer})
	if err := os.WriteFile(saved, data, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_CACHE_HOME", filepath.Join(dir, "cache"))
	t.Setenv("XDG_DATA_HOME", filepath.Join(dir, "data"))
	output(t, Kern(t), "load", "-i", saved)
	return ref
}

func archive(t testing.TB, files map[string][]byte) []byte {
	t.Helper()
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for name, data := range files {
		err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))})
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

func output(t testing.TB, program string, args ...string) string {
	t.Helper()
	said, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, said)
	}
	return string(said)
}
