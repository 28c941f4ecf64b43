package kernelspec

import (
	"errors"
	"fmt"
	"image/png"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWriteListRemove(t *testing.T) {
	dir := PrefixDir(t.TempDir())
	for _, language := range []string{"bash", "node", "python"} {
		s, err := New(language, "/bin/kern-kernel")
		if err != nil {
			t.Fatal(err)
		}
		for _, again := range []bool{false, true} {
			if replaced, err := dir.Write(s); err != nil || replaced != again {
				t.Fatalf("Write = %v, %v; want %v", replaced, err, again)
			}
		}
		for _, size := range []int{32, 64} {
			logo, err := os.Open(filepath.Join(dir.Path(s.Name), fmt.Sprintf("logo-%dx%d.png", size, size)))
			if err != nil {
				t.Fatal(err)
			}
			if image, err := png.DecodeConfig(logo); err != nil || image.Width != size || image.Height != size {
				t.Errorf("%s: %v, %v", logo.Name(), image, err)
			}
			logo.Close()
		}
	}
	if err := errors.Join(dir.Remove("kern-bash"), dir.Remove("KERN-Python")); err != nil {
		t.Fatal(err)
	}
	specs, err := dir.List()
	if err != nil || len(specs) != 1 {
		t.Fatalf("List = %v, %v", specs, err)
	}
	argv := []string{"/bin/kern-kernel", "kernel", "-f", "{connection_file}", "--language", "node"}
	if s := specs[0]; s.Name != "kern-node" || s.Language != "javascript" || s.InterruptMode != "message" ||
		s.Owner() != OwnerInstall || !slices.Equal(s.Argv, argv) {
		t.Errorf("got %+v", s)
	}
	if err := dir.Remove("kern-bash"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("removing twice: %v", err)
	}
}

func TestOtherProgramsKernelspecsAreLeftAlone(t *testing.T) {
	for _, content := range []string{`{"argv": ["R"]}`, `{"metadata": {"kern_kernel": 1}}`, `not JSON`} {
		dir := Dir(t.TempDir())
		file := filepath.Join(dir.Path("Kern-Python"), "kernel.json")
		if err := errors.Join(os.Mkdir(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
		s, _ := New("python", "x")
		_, writeErr := dir.Write(s)
		removeErr := dir.Remove(s.Name)
		if after, _ := os.ReadFile(file); !errors.Is(writeErr, ErrForeign) || !errors.Is(removeErr, ErrForeign) || string(after) != content {
			t.Errorf("%s: Write %v, Remove %v, left %q", content, writeErr, removeErr, after)
		}
	}
}

func TestNames(t *testing.T) {
	s, _ := New("python", "x")
	for _, name := range []string{"", ".", "..", "../x", "a/b", "a b", "é", "-f", strings.Repeat("a", 256)} {
		if s.Rename(name) == nil {
			t.Errorf("accepted %q", name)
		}
	}
	if err := s.Rename("Big_1.0"); err != nil || s.Name != "big_1.0" || s.DisplayName != "Python (kern sandbox: big_1.0)" {
		t.Errorf("got %q, %q, %v", s.Name, s.DisplayName, err)
	}
	if _, err := New("ruby", "x"); err == nil {
		t.Error("accepted an unknown language")
	}
}

func TestUserDirFollowsJupyter(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", "")
	t.Setenv("JUPYTER_DATA_DIR", "")
	for _, step := range [][3]string{
		{"HOME", "/h", "/h/.local/share/jupyter/kernels"},
		{"XDG_DATA_HOME", "/x", "/x/jupyter/kernels"},
		{"JUPYTER_DATA_DIR", "/j", "/j/kernels"},
	} {
		t.Setenv(step[0], step[1])
		if got, err := UserDir(); string(got) != step[2] {
			t.Errorf("with %s: %q, %v", step[0], got, err)
		}
	}
}
