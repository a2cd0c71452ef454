package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

type mount struct {
	point, fstype string
	options       []string
}

func mounts() ([]mount, error) {
	table, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, err
	}
	var all []mount
	for line := range strings.Lines(string(table)) {
		f := strings.Fields(line)
		point := f[1]
		if unescaped, err := strconv.Unquote(`"` + point + `"`); err == nil {
			point = unescaped
		}
		all = append(all, mount{point: point, fstype: f[2], options: strings.Split(f[3], ",")})
	}
	return all, nil
}

func unmountBelow(dir string) error {
	all, err := mounts()
	for _, m := range slices.Backward(all) {
		if strings.HasPrefix(m.point, dir+"/") {
			err = errors.Join(err, unix.Unmount(m.point, unix.MNT_DETACH))
		}
	}
	return err
}

// hierarchy is a mounted cgroup hierarchy and the sandbox's directory in it.
type hierarchy struct {
	mount
	controllers string // v1 only
	dir         string
}

// hierarchies places a v1 sandbox below this process's own cgroup, and a v2
// sandbox at the top, since a v2 cgroup with processes passes on no controllers.
func hierarchies(name string) ([]hierarchy, error) {
	all, err := mounts()
	if err != nil {
		return nil, err
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var found []hierarchy
	for line := range strings.Lines(string(memberships)) {
		f := strings.SplitN(strings.TrimSpace(line), ":", 3)
		controllers, own := f[1], f[2]
		first, _, _ := strings.Cut(controllers, ",")
		i := slices.IndexFunc(all, func(m mount) bool {
			return m.fstype == "cgroup2" && first == "" || m.fstype == "cgroup" && slices.Contains(m.options, first)
		})
		if i < 0 {
			continue
		}
		if controllers == "" {
			own = "/"
		}
		found = append(found, hierarchy{all[i], controllers, filepath.Join(all[i].point, own, name)})
	}
	return found, nil
}

// enterCgroups makes a new cgroup the root of each writable hierarchy for this
// thread's children, so that whatever agents create can be removed afterwards.
func enterCgroups(name string) error {
	all, err := hierarchies(name)
	if err != nil {
		return err
	}
	var joined []hierarchy
	for _, h := range all {
		if os.Mkdir(h.dir, 0o755) != nil {
			continue // agents cannot write here either
		}
		if err := h.join(); err != nil {
			return err
		}
		joined = append(joined, h)
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return err
	}
	for _, h := range joined {
		if err := h.remount(); err != nil {
			return fmt.Errorf("%s: %w", h.point, err)
		}
	}
	return nil
}

func (h hierarchy) join() error {
	if slices.Contains(h.options, "cpuset") { // a new v1 cpuset is empty, and takes no process
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			inherited, err := os.ReadFile(filepath.Join(h.dir, "..", file))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(h.dir, file), inherited, 0); err != nil {
				return err
			}
		}
	}
	return moveToCgroup(h.dir)
}

func (h hierarchy) remount() error {
	if err := unix.Unmount(h.point, unix.MNT_DETACH); err != nil {
		return err
	}
	if err := unix.Mount(h.fstype, h.point, h.fstype, 0, h.controllers); err != nil {
		return err
	}
	if h.fstype != "cgroup2" {
		return nil
	}
	// Leave the new root empty, so that agents can enable controllers in it.
	leaf := filepath.Join(h.point, "init")
	if err := os.Mkdir(leaf, 0o755); err != nil {
		return err
	}
	return moveToCgroup(leaf)
}

func moveToCgroup(dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0)
}

func removeCgroups(name string) error {
	all, err := hierarchies(name)
	for _, h := range all {
		var dirs []string
		_ = filepath.WalkDir(h.dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			// A cgroup stays busy for a moment after its last process has gone.
			if !Poll(10*time.Second, func() bool { return !errors.Is(unix.Rmdir(dir), unix.EBUSY) }) {
				err = errors.Join(err, fmt.Errorf("cgroup %s is still in use", dir))
			}
		}
	}
	return err
}
