// Package kernelspec writes, lists and removes the folders that tell Jupyter how to start
// kern-kernel. It never changes a kernelspec that another program wrote.
package kernelspec

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
)

// The Python wheel ships these folders as they are. Their argv finds the program from the folder's
// own place, since a wheel cannot know where it will be installed.
//
//go:embed templates
var templates embed.FS

// ownerKey is the key of a kernelspec's metadata that holds its Owner.
const ownerKey = "kern_kernel"

// Owner says what wrote a kernelspec.
type Owner string

// The owners of kern-kernel's kernelspecs. Any other program's has the owner "".
const (
	OwnerInstall Owner = "install" // this package
	OwnerWheel   Owner = "wheel"   // pip, from the Python wheel
)

// Spec is a kernelspec. It marshals as its kernel.json.
type Spec struct {
	Name          string            `json:"-"`
	Argv          []string          `json:"argv"`
	DisplayName   string            `json:"display_name"`
	Language      string            `json:"language"` // as Jupyter names it: "javascript" for Node
	InterruptMode string            `json:"interrupt_mode"`
	Env           map[string]string `json:"env,omitempty"`
	Metadata      map[string]any    `json:"metadata"`

	// Logos holds logo-32x32.png, logo-64x64.png and logo-svg.svg. It is nil in the results of List.
	Logos fs.FS `json:"-"`
}

// New returns the kernelspec for "python", "node" or "bash", named kern-LANGUAGE, that starts program.
// "python-untrusted" is Python with --untrusted. Box flags may be appended to its Argv.
func New(language, program string) (Spec, error) {
	folder := "templates/" + language
	content, err := templates.ReadFile(folder + "/kernel.json")
	if err != nil {
		return Spec{}, fmt.Errorf("no kernel for the language %q: choose python, node or bash", language)
	}
	s := Spec{Name: "kern-" + language}
	if err := json.Unmarshal(content, &s); err != nil {
		return Spec{}, err
	}
	s.Argv[0] = program
	s.Metadata[ownerKey] = string(OwnerInstall)
	s.Logos, err = fs.Sub(templates, folder)
	return s, err
}

// Owner returns what wrote s.
func (s Spec) Owner() Owner {
	owner, _ := s.Metadata[ownerKey].(string)
	return Owner(owner)
}

// Rename gives s another name, in lower case as Jupyter has it, and shows it in the display name.
func (s *Spec) Rename(name string) error {
	name = strings.ToLower(name)
	if err := checkName(name); err != nil {
		return err
	}
	if name != s.Name {
		s.Name, s.DisplayName = name, strings.TrimSuffix(s.DisplayName, ")")+": "+name+")"
	}
	return nil
}

func checkName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || len(name) > 255 || strings.Trim(name, allowed) != "" || name[0] == '.' || name[0] == '-' {
		return fmt.Errorf("%q cannot name a kernel: use up to 255 ASCII letters, digits, '.', '_' and '-', and start with a letter or digit", name)
	}
	return nil
}
