package cellrunner

import (
	"fmt"
	"path"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// noteStrays tells c of a file that was saved in a box's own folder under a path like the user's.
func (sb *Sandbox) noteStrays(c *call) {
	if c.cell.Silent { // whose output nobody sees
		return
	}
	for _, stray := range sb.supply().Strays() {
		c.note(sb.describeStray(stray))
	}
}

// describeStray says where a file went, and how to reach the real place. It never looks at that place.
func (sb *Sandbox) describeStray(stray warmbox.Stray) string {
	if !grant.IsShowable(stray.Path) { // the name is a cell's, so it may pose as part of the note
		return "A file was saved in one of the sandbox's own folders, not at that path of your machine."
	}
	where := "in the sandbox's own temporary folder, which a restart clears"
	if stray.Stored != "" {
		where = "in this workspace's private home, as " + stray.Stored
	}
	place, caveat := path.Dir(stray.Path), ""
	if path.Dir(stray.Stored) == sb.supply().Folders().Home {
		place, caveat = stray.Path, "Your whole home cannot be allowed, but a file or folder that exists in it can. "
	}
	wanted := grant.Grant{Kind: grant.Write, Value: place}
	if project := sb.widerProject(); project != "" && strings.HasPrefix(stray.Path, project+"/") {
		wanted = grant.Grant{Kind: grant.Project}
	}
	if caveat == "" { // a file that the host lacks cannot be granted
		sb.grants.refused(wanted)
	}
	return fmt.Sprintf("%s was saved %s. That path of your machine is out of the sandbox's reach. %s%s",
		stray.Path, where, caveat, sb.grants.advice(wanted))
}
