package upstream

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover/drover/client/handover"
)

const (
	// CgroupRoot is where the hierarchies of cgroups are mounted.
	CgroupRoot = "/sys/fs/cgroup"
	// maxCgroupDepth is one more than upstream's deepest, cpuset/nomad/reserve/NAME.
	maxCgroupDepth = 5
)

// RemoveIdleCgroups removes the cgroups that upstream made for tasks which have no process in them: it makes them before
// a task's first start, and keeps them until its allocation ends. The kernel refuses to remove one that is in use.
func RemoveIdleCgroups(node *handover.Node, root string) {
	idle := map[string]bool{}
	for _, alloc := range node.Allocs {
		for name, task := range alloc.Tasks {
			for _, cgroup := range handover.CgroupNames(alloc.Assigned.ID, name) {
				idle[cgroup] = task.Start == nil || task.Start.ContainerID != ""
			}
		}
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // the rest is still worth a look
		}
		remove, known := idle[entry.Name()]
		if remove {
			_ = os.Remove(path)
		}
		if known || strings.Count(path[len(root):], "/") >= maxCgroupDepth {
			return fs.SkipDir
		}
		return nil
	})
}
