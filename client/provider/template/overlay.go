package template

import (
	"cmp"
	"os"
	"os/user"
	"path"
	"slices"
	"strings"
	"syscall"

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

// owner returns the user to give a file that names none, or -1 for the agent's. A jailed task can use only what its user can.
func (f files) owner(root *os.Root, name string) int {
	if f.user == "" || os.Geteuid() != 0 {
		return -1
	}
	if uid, err := numericID(f.user, user.Lookup, func(u *user.User) string { return u.Uid }); err == nil {
		return uid
	}
	// Only the driver finds the users of a name service. It has given them the file that this one replaces.
	if info, err := root.Stat(name); err == nil {
		return int(info.Sys().(*syscall.Stat_t).Uid)
	}
	return -1
}

func (f files) isOverlaid(name string) bool {
	return slices.ContainsFunc(f.overlaid, func(dir string) bool { return strings.HasPrefix(name, dir) })
}
