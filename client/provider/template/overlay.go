package template

import (
	"cmp"
	"io/fs"
	"os/user"
	"path"
	"slices"
	"strings"

	"github.com/drover/drover/client/driver"
)

// overlaid lists the allocation's directories that the task sees through an overlay mount.
func (s *session) overlaid() (dirs []string) {
	if driver.IsolationOf(s.node.Drivers[s.alloc.Look().Task(s.task).Driver]) == driver.InChroot {
		for _, target := range s.ChrootEnv {
			dirs = append(dirs, path.Join(s.task, target)+"/")
		}
	}
	return dirs
}

// jailedUser is who the task runs as, if it has a root directory of its own on the host's users.
func (s *session) jailedUser() string {
	task := s.alloc.Look().Task(s.task)
	if driver.IsolationOf(s.node.Drivers[task.Driver]) != driver.InChroot {
		return ""
	}
	return cmp.Or(task.User, "nobody")
}

// ownerFor returns the user to give a file that names no owner, or -1 for the agent's. A jailed
// task gets one that it could otherwise not read or run.
func (f files) ownerFor(mode fs.FileMode) int {
	if f.user == "" || mode>>6&^mode&0o5 == 0 {
		return -1
	}
	name, _, _ := strings.Cut(f.user, ":")
	uid, err := numericID(name, user.Lookup, func(u *user.User) string { return u.Uid })
	if err != nil {
		return -1 // The driver refuses a user that it cannot find.
	}
	return uid
}

func (f files) isOverlaid(name string) bool {
	return slices.ContainsFunc(f.overlaid, func(dir string) bool { return strings.HasPrefix(name, dir) })
}
