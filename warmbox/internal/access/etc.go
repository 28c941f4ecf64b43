package access

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// maxEtcEntries bounds the walk of one folder below /etc.
const maxEtcEntries = 10_000

// ResolveMount is ResolveSource for a mount. One that is read-only may also be a folder below /etc, if
// every user may read all of it.
func ResolveMount(path string, readOnly bool) (string, []reaper.Link, error) {
	resolved, links, err := hostfs.Trace(path)
	if err != nil || resolved == "/etc" || !hostfs.Within(resolved, "/etc") || !hostfs.IsDir(resolved) {
		return ResolveSource(path)
	}
	if !readOnly {
		return "", nil, Refusef("%s is inside /etc, a system folder, so a box can have it only read-only, as with :ro", path)
	}
	if why := etcObjection("/etc", resolved); why != "" {
		return "", nil, Refusef("%s %s, so a box cannot have it; use a folder that holds only what the code needs", path, why)
	}
	return resolved, links, nil
}

// etcObjection says why dir, which is below etc, is not public, or returns "". The modes are checked
// here, since a box that root starts could read any of root's files.
func etcObjection(etc, dir string) string {
	for _, name := range []string{
		"ssh", "ssl/private", "pki/tls/private", "letsencrypt", "sudoers.d", "security", "credstore",
		"kubernetes", "docker", "wireguard", "NetworkManager",
	} {
		if place := filepath.Join(etc, name); hostfs.Within(dir, place) || hostfs.Within(place, dir) && hostfs.IsDir(place) {
			return "is or holds " + place + ", a place for credentials"
		}
	}
	for above := filepath.Dir(dir); above != etc; above = filepath.Dir(above) {
		if info, err := os.Stat(above); err != nil || info.Mode()&0o001 == 0 {
			return "is inside " + above + ", which not every user may enter"
		}
	}
	why, seen := "", 0
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, walkErr error) error {
		seen++
		info, err := os.Lstat(path)
		switch {
		case seen > maxEtcEntries:
			why = "holds too many files to check"
		case walkErr != nil || err != nil || info.Mode()&0o004 == 0 || info.IsDir() && info.Mode()&0o001 == 0:
			why = "is or holds " + path + ", which not every user may read"
		case info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			why = "holds " + path + ", a socket, device or pipe"
		default:
			return nil
		}
		return fs.SkipAll
	})
	return why
}
