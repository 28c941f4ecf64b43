package project

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const howToTrust = "Read it, and approve it with `%kern trust` in a cell or `kern-kernel trust` in a terminal."

func (f *file) sum() string { return fmt.Sprintf("%x", sha256.Sum256(f.raw)) }

// trustedFile returns nil if the project has no file. Its error is a warning for the user.
func (p *Project) trustedFile(r record) (*file, error) {
	f, err := readFile(p.root.Dir, p.check)
	isEmpty := f == nil || len(f.settings)+len(f.grants) == 0
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w. Nothing in that file applies", err)
	case isEmpty && r.Trusted != nil && (f == nil || r.Trusted.SHA256 != f.sum()):
		return nil, fmt.Errorf("%s has lost what its trusted %s said, so none of that applies. If that is right, run `kern-kernel trust --revoke` there",
			p.root.Dir, grant.ProjectFile)
	case isEmpty: // it only marks the project
		return nil, nil
	case r.Trusted == nil:
		return nil, fmt.Errorf("%s is not trusted, so nothing in it applies. %s", f.path, howToTrust)
	case r.Trusted.SHA256 != f.sum():
		return nil, fmt.Errorf("%s has changed since it was trusted%s, so nothing in it applies. %s",
			f.path, firstChange(r.Trusted.Text, f.text), howToTrust)
	}
	return f, nil
}

func firstChange(before, after string) string {
	old, lines := strings.Split(before, "\n"), strings.Split(after, "\n")
	for i, line := range lines {
		if i >= len(old) || line != old[i] {
			return fmt.Sprintf(" (line %d: %.120s)", i+1, showable(strings.TrimSpace(line)))
		}
	}
	if len(old) > len(lines) {
		return fmt.Sprintf(" (it now ends at line %d)", len(lines))
	}
	return " (in its line ends or encoding)"
}

// Settings returns the box flags in the project's file, if that is trusted. Load tells why it is not.
// A change to the file cannot switch off an approved "untrusted": only approving the change can.
func (p *Project) Settings() []Setting {
	r, unreadable := p.read()
	f, _ := p.trustedFile(r)
	switch {
	case f != nil:
		return f.settings
	case r.Trusted != nil:
		f = &file{text: r.Trusted.Text}
		_ = f.parse(func(Setting) error { return nil }) // it was checked when it was approved
	case unreadable != nil: // it may have been approved
		f, _ = readFile(p.root.Dir, p.check)
	}
	if f == nil {
		return nil
	}
	return slices.DeleteFunc(f.settings, func(s Setting) bool { return s.Name != "untrusted" })
}

// Review describes the project's file by what it would do, since its text could hide that.
func (p *Project) Review() (description string, approve func() (string, error), err error) {
	f, err := readFile(p.root.Dir, p.check)
	if err != nil {
		return "", nil, err
	} else if f == nil {
		return "", nil, fmt.Errorf("%s has no %s; write one there first", p.root.Dir, grant.ProjectFile)
	}
	seen := &trusted{SHA256: f.sum(), Text: f.text}
	lines := []string{showable(f.path) + " asks for this:"}
	for _, s := range f.settings {
		lines = append(lines, "  --"+s.Name+" "+showable(s.Value))
	}
	for _, g := range f.grants {
		place := p.placeOf(g)
		seen.Grants = append(seen.Grants, cellrunner.StoredGrant{Grant: g.String(), Place: place})
		lines = append(lines, "  let cells "+g.Lets(showable(place)))
	}
	description = strings.Join(lines, "\n")
	r, err := p.read()
	if err != nil || r.Trusted != nil && r.Trusted.SHA256 == seen.SHA256 && slices.Equal(r.Trusted.Grants, seen.Grants) {
		return description, nil, err
	}
	note := "Trusted " + f.path + "."
	if len(f.settings) > 0 {
		note += " Its settings apply from the kernel's next start, as with Jupyter's Restart Kernel."
	}
	return description, func() (string, error) { return note, p.setTrusted(seen) }, nil
}

// placeOf returns where a grant's path leads. One that cannot be granted now is taken as written, and
// each start says why it is left out.
func (p *Project) placeOf(g grant.Grant) string {
	if g.Kind == grant.Project {
		return p.root.Dir
	} else if !g.IsPath() {
		return ""
	}
	if place, err := warmbox.ResolvePath(g.Value, true); err == nil {
		return place.Path
	}
	return g.Value
}

// Distrust withdraws the approval of the project's file.
func (p *Project) Distrust() error { return p.setTrusted(nil) }

func (p *Project) setTrusted(seen *trusted) error {
	return p.update(func(r *record) error {
		r.Trusted = seen
		return nil
	})
}
