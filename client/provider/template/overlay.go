package template

import (
	"path"
	"slices"
	"strings"

	"github.com/drover/drover/client/driver"
)

// overlaid lists the allocation's directories that the task sees through an overlay mount. An overlay
// keeps showing the old file after a rename, so files there are written in place.
func (s *session) overlaid() (dirs []string) {
	if driver.IsolationOf(s.node.Drivers[s.alloc.Look().Task(s.task).Driver]) == driver.InChroot {
		for _, target := range s.ChrootEnv {
			dirs = append(dirs, path.Join(s.task, target)+"/")
		}
	}
	return dirs
}

func (f files) isOverlaid(name string) bool {
	return slices.ContainsFunc(f.overlaid, func(dir string) bool { return strings.HasPrefix(name, dir) })
}
