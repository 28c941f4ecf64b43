package layout

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/parse"
)

// Account is a user and that user's group.
type Account struct {
	Name, Group string
	UID, GID    int
}

// standIn is who root is in a box. As uid 0, tar and many others would act on powers that no box has.
var standIn = Account{Name: "box", Group: "box", UID: 1000, GID: 1000}

// User returns who a box's command runs as. On the host, it is always this program's user.
var User = sync.OnceValue(func() Account {
	if hostfs.IsRoot() {
		return standIn
	}
	user := Account{UID: os.Geteuid(), GID: os.Getegid()}
	// An account from LDAP or the like is in no file.
	user.Name = cmp.Or(nameOf("/etc/passwd", user.UID), usable(os.Getenv("USER")), usable(os.Getenv("LOGNAME")), standIn.Name)
	user.Group = cmp.Or(nameOf("/etc/group", user.GID), user.Name)
	return user
})

func nameOf(file string, id int) string {
	for line := range strings.Lines(hostfs.ReadSmall(file)) {
		if fields := strings.Split(line, ":"); len(fields) >= 4 && fields[2] == strconv.Itoa(id) {
			return fields[0]
		}
	}
	return ""
}

func usable(name string) string {
	if name == "root" || strings.Contains(name, ":") || parse.HasControl(name) {
		return ""
	}
	return name
}

// Passwd returns the text of a box's /etc/passwd.
func (a Account) Passwd(home string) string {
	return withOthers(a.Name+":x:"+strconv.Itoa(a.UID)+":"+strconv.Itoa(a.GID)+"::"+home+":/bin/sh\n",
		"root:x:0:0:root:/root:/bin/sh\n", "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n")
}

// Groups returns the text of a box's /etc/group.
func (a Account) Groups() string {
	return withOthers(a.Group+":x:"+strconv.Itoa(a.GID)+":\n", "root:x:0:\n", "nogroup:x:65534:\n")
}

// withOthers adds to own the lines that have another name and another id.
func withOthers(own string, others ...string) string {
	taken := strings.Split(own, ":")
	for _, line := range others {
		if fields := strings.Split(line, ":"); fields[0] != taken[0] && fields[2] != taken[2] {
			own += line
		}
	}
	return own
}
