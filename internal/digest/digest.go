// Package digest turns a result into the short text and the few images that a model reads.
package digest

import (
	"fmt"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/jsonio"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// What one digest may hold. Sizes are in bytes.
const (
	MaxNote  = 2_000
	MaxImage = 3_750_000 // 5 MB in base64, above which models refuse an image

	maxSection = 12_000 // each of stdout, stderr, the results and the traceback
	maxFiles   = 20
	maxImages  = 8
	maxSaved   = 8 // images that go to files instead
)

// TruncatedNote is said of a result that has lost some of its output.
const TruncatedNote = "the output passed --max-output, and the rest was dropped"

// Digest is a result as a model reads it.
type Digest struct {
	Text   string
	Images []Image
	// Result is the usual result, cut in the same way and with its values as text.
	Result cellrunner.Result
}

// Image is a picture in a format that models can see.
type Image struct {
	MIMEType string
	Data     []byte
}

// reply is a digest in the making.
type reply struct {
	spills   spills
	sections []string
	notes    []string
	images   []Image
	skipped  int // images that did not fit
}

// Of returns the digest of a result, with the caller's notes before its own. What does not fit is saved
// in workspace, unless that is nil.
func Of(whole *cellrunner.Result, workspace *warmbox.Workspace, notes ...string) Digest {
	r := &reply{spills: spills{workspace: workspace}, notes: notes}
	result, texts := r.add(whole)
	result.Results = make([]cellrunner.Bundle, len(texts))
	for i, text := range texts {
		quoted, _ := jsonio.Marshal(text, jsonio.EscapeHTML) // a string always marshals
		result.Results[i] = cellrunner.Bundle{"text/plain": quoted}
	}
	return Digest{r.text(), r.images, result}
}

// Text returns only the text of a digest that saves nothing.
func Text(whole *cellrunner.Result, notes ...string) string {
	r := &reply{notes: notes}
	r.add(whole)
	return r.text()
}

// add returns the result as it is shown, and apart from it the texts of its values.
func (r *reply) add(whole *cellrunner.Result) (result cellrunner.Result, texts []string) {
	result = *whole
	result.Stdout = r.addSection("", "stdout.txt", whole.Stdout)
	result.Stderr = r.addSection("[stderr]\n", "stderr.txt", whole.Stderr)
	texts = r.addResults(whole.Results)
	if e := whole.Error; e != nil {
		text := strings.Join(e.Traceback, "\n")
		if !strings.Contains(text, e.Name) {
			text += "\n" + e.Error()
		}
		result.Error = &cellrunner.CellError{
			Name: Shorten(e.Name, MaxNote), Value: Shorten(e.Value, MaxNote),
			Traceback: []string{r.addSection("", "traceback.txt", strings.TrimLeft(text, "\n"))},
		}
	}
	result.Files = whole.Files[:min(len(whole.Files), maxFiles)]
	r.noteOutcome(whole)
	return result, texts
}

// addSection returns the text as it is shown: if it is long, its head and tail.
func (r *reply) addSection(heading, file, whole string) string {
	text := Readable(whole)
	if len(text) > maxSection {
		head, tail := headAndTail(text, maxSection)
		left := text[len(head) : len(text)-len(tail)]
		text = fmt.Sprintf("%s\n[%d bytes (%d lines) left out; %s]\n%s",
			strings.TrimSuffix(head, "\n"), len(left), strings.Count(left, "\n"), r.spills.save(file, []byte(whole)), tail)
	}
	if strings.TrimSpace(text) != "" {
		r.sections = append(r.sections, heading+strings.TrimRight(text, "\n"))
	}
	return text
}

// addResults returns the bundles' texts, and as one if they had to be cut.
func (r *reply) addResults(bundles []cellrunner.Bundle) []string {
	texts := make([]string, len(bundles))
	for i, bundle := range bundles {
		r.addImage(bundle)
		texts[i] = termout.Text(bundle)
	}
	whole := strings.Join(texts, "\n")
	if shown := r.addSection("", "results.txt", whole); shown != whole {
		texts = []string{shown}
	}
	return texts
}

// addImage goes by the bytes and not the label, since a model's service refuses a whole conversation
// for one false image.
func (r *reply) addImage(bundle cellrunner.Bundle) {
	for _, label := range imageTypes() {
		if bundle[label] == nil {
			continue
		}
		data, err := bundle.Bytes(label)
		mime := ImageType(data)
		if err != nil || mime == "" {
			continue
		}
		if len(data) <= MaxImage && len(r.images) < maxImages {
			r.images = append(r.images, Image{mime, data})
			return
		}
		r.skipped++
		if r.skipped <= maxSaved {
			r.note("an image is not shown, as a reply holds %d of up to %d bytes; %s",
				maxImages, MaxImage, r.spills.save("image."+strings.TrimPrefix(mime, "image/"), data))
		}
		return
	}
}

func (r *reply) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *reply) noteOutcome(result *cellrunner.Result) {
	if r.skipped > maxSaved {
		r.note("%d more images were dropped", r.skipped-maxSaved)
	}
	if result.Truncated {
		r.note(TruncatedNote)
	}
	var changes []string
	for i, file := range result.Files {
		if i == maxFiles {
			changes = append(changes, fmt.Sprintf("and %d more", len(result.Files)-i))
			break
		}
		changes = append(changes, fmt.Sprintf("%s %s", file.Change, ShowPath(file.Path)))
	}
	if changes != nil {
		r.note("files: %s", strings.Join(changes, ", "))
	}
	if result.FilesTruncated {
		r.note("the workspace could not be checked whole, so more files may have changed")
	}
	if result.Fault != nil {
		r.note("exit %d, sandbox fault: %s: %s", result.ExitCode, result.Fault.Type, result.Fault.Message)
	} else if !result.Success {
		r.note("exit %d", result.ExitCode)
	}
	if result.StateLost {
		lost := "all variables, imports and checkpoints are gone"
		if result.Fault == nil { // which may have come before the cell
			lost = "the interpreter or shell is a new one, and variables and imports from before it are gone"
		}
		r.note("%s: define again what you need. Files in the workspace are kept", lost)
	}
}

func (r *reply) text() string {
	parts := r.sections
	if len(parts) == 0 {
		parts = []string{"(no output)"}
	}
	for _, note := range r.notes {
		parts = append(parts, "["+Shorten(note, MaxNote)+"]")
	}
	return strings.Join(parts, "\n")
}
