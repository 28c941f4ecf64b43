package hint

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

const readOnly = "read-only file system"

// The ways in which libraries and programs say that a file could not be opened.
var cannotOpen = []string{
	"no such file", "filenotfound", "enoent", "not exist", "non-existent", "no files found", "not found", "cannot open", "can't open",
	"could not open", "unable to open", "failed to open", "cannot find", "can't cd", "path_not_found", "paths were empty", readOnly,
}

var (
	// A path is quoted, or stands between a program's name and the complaint, or ends or begins the line.
	pathInMessage = pattern(`'([^'"]+)'|"([^"]+)"|‘([^’]+)’|: ([^:'"‘]+): (?:No such|Read-only)` +
		`|(?:: | )((?:\.\.|~)?/[^:'"‘]+) (?:not found|does not exist)|: ((?:\.\.|~|/)[^:'"‘]*)$`)
	writes = pattern(`\.to_[a-z]+\(|\b(?:write|save|dump|sink_|mkdir|makedirs|createWriteStream|appendFile|touch)|, *(?:mode *= *)?['"][wax]b?\+?['"]|>`)
)

func missingFile(e Evidence, sb Sandbox) *Hint {
	if !containsAny(e.Text, cannotOpen...) {
		return nil
	}
	refusedWrite := containsAny(e.Text, readOnly)
	writing := refusedWrite || writes().MatchString(cmp.Or(e.Clues.Line, e.Code))
	for _, name := range candidates(e) {
		place := sb.Locate(e.Clues.Dir, name)
		h := hiddenPath(place, writing, sb)
		if refusedWrite && h == nil {
			h = readOnlyPath(place)
		}
		if h != nil && !isCellsOwn(place, e.Clues.Temporary) {
			return h
		}
	}
	return nil
}

// candidates lists the paths that the error may be about. What the failing line names counts only if
// the error itself names none in full.
func candidates(e Evidence) []string {
	names := e.Clues.Files
	if len(names) > 0 {
		return names
	}
	for line := range strings.Lines(e.Text) {
		if !containsAny(line, cannotOpen...) {
			continue
		}
		for _, match := range pathInMessage().FindAllStringSubmatch(strings.TrimSpace(line), 4) {
			if name := firstGroup(match); !strings.HasPrefix(name, "...") && len(names) < 16 {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 && containsAny(e.Text, "file", "director") {
		for _, value := range e.Clues.Values {
			names = append(names, strings.TrimPrefix(value, "sqlite:///"))
		}
	}
	return names
}

// isCellsOwn recognises a path in a folder that code in the box made under /tmp.
func isCellsOwn(place warmbox.Place, inTmp []string) bool {
	top, _, nested := strings.Cut(strings.TrimPrefix(place.Path, "/tmp/"), "/")
	return nested && !place.Nearby && slices.Contains(inTmp, top)
}

func emptyGlob(e Evidence, sb Sandbox) *Hint {
	for _, searched := range e.Clues.Globs {
		place := sb.Locate(e.Clues.Dir, searched)
		if h := hiddenPath(place, false, sb); h != nil && !isCellsOwn(place, e.Clues.Temporary) {
			h.Cause = "A glob found nothing. " + h.Cause
			return h
		}
	}
	return nil
}

func hiddenPath(place warmbox.Place, writing bool, sb Sandbox) *Hint {
	if !grant.IsShowable(place.Path) {
		return nil
	}
	wanted := withoutWildcards(place.Path)
	cause := "The sandbox does not show " + wanted + "."
	if place.Renamed {
		cause += " Cells can reach it only by that full path."
	}
	switch place.Sight {
	case warmbox.Sensitive:
		return &Hint{Cause: "The sandbox does not show " + wanted + ", and no grant can: it holds credentials or the system's own files."}
	case warmbox.Hidden:
		if project := sb.Project(); project != "" && strings.HasPrefix(wanted+"/", project+"/") {
			return cured(cause, grant.Project, "")
		} else if writing {
			return cured(cause, grant.Write, folderFor(wanted, sb))
		}
		return cured(cause, grant.Read, wanted)
	}
	return nil
}

func readOnlyPath(place warmbox.Place) *Hint {
	if !grant.IsShowable(place.Path) {
		return nil
	}
	switch place.Sight {
	case warmbox.ReadOnly:
		return cured(place.Within+" is allowed for reading only.", grant.Write, place.Within)
	case warmbox.Guarded:
		return &Hint{Cause: place.Within + " stays read-only in the sandbox, since programs outside run what is in it. Change it from a terminal."}
	}
	return nil
}

func withoutWildcards(name string) string {
	if at := strings.IndexAny(name, "*?["); at >= 0 {
		return path.Dir(name[:at+1])
	}
	return name
}

// folderFor returns the folder of a file that is yet to be written, unless that cannot be granted.
func folderFor(name string, sb Sandbox) string {
	if dir := path.Dir(name); path.Ext(name) != "" && sb.Locate("/", dir).Sight == warmbox.Hidden {
		return dir
	}
	return name
}
