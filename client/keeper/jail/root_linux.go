package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
)

const resolvConf = "/etc/resolv.conf"

// binding is a tree and where it goes.
type binding struct {
	tree
	source, target string
}

// targetOf says where the task sees a path that is, or lies in, the source.
func (b binding) targetOf(path string) string {
	rest, _ := below(b.source, path)
	return filepath.Join(b.target, rest)
}

// sortByTarget puts each binding after those that it lies in.
func sortByTarget(bindings []binding) {
	slices.SortStableFunc(bindings, func(a, b binding) int { return strings.Compare(a.target, b.target) })
}

// Build makes the jail the root of the calling process, which must have been
// started with CloneFlags.
func (j *Jail) Build() error {
	defer unix.Umask(unix.Umask(0))
	// Volumes are copied while this namespace still shares mounts with the host's.
	v := &view{hidden: resolveHidden(j.Hidden)}
	volumes, err := j.volumes(v.hidden)
	if err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("parting from the host's mounts: %w", err)
	}
	system, err := j.system()
	if err != nil {
		return err
	}
	if err := v.open(j.Root); err != nil {
		return err
	}
	root := v.root
	if err := j.mountSystem(v, system, volumes); err != nil {
		return err
	}
	if err := root.attachBind("/alloc", j.Shared, noSuidNoDev); err != nil {
		return err
	}
	dev, err := mountDevices(root)
	if err != nil {
		return err
	}
	if err := errors.Join(mountKernelFS(root), j.mountResolvConf(root, dev)); err != nil {
		return err
	}
	for _, volume := range volumes {
		if err := root.attach(volume.target, volume.tree); err != nil {
			return err
		}
		if err := v.hideInVolume(volume); err != nil {
			return err
		}
	}
	if err := j.enter(root); err != nil {
		return fmt.Errorf("changing the root directory: %w", err)
	}
	return nil
}

// open mounts the task's directory on itself, with the scratch space under it.
func (v *view) open(taskDir string) error {
	table, err := proc.Mounts()
	if err != nil {
		return err
	}
	v.mounts = map[string]string{}
	for _, mount := range table {
		v.mounts[mount.Point] = mount.Type
	}
	dir, err := unix.Open(taskDir, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: taskDir, Err: err}
	}
	if v.root, err = cloneMount(fdPath(dir), noSuidNoDev); err != nil {
		return err
	}
	if v.scratch, err = newFS("tmpfs", noSuidNoDev); err != nil {
		return err
	}
	return errors.Join(v.scratch.moveTo(dir), v.root.attachAt(v.scratch.fd))
}

func (j *Jail) volumes(secret hidden) (all []binding, err error) {
	for _, mount := range j.Mounts {
		flags := uint64(noSuidNoDev)
		if mount.ReadOnly {
			flags = readOnly
		}
		if mount.HostPath == "/dev" {
			// A CSI plugin gets it for the sake of its devices.
			flags &^= unix.MOUNT_ATTR_NODEV
		}
		volume, err := cloneMount(mount.HostPath, flags)
		if err != nil {
			return nil, err
		}
		source, err := filepath.EvalSymlinks(mount.HostPath)
		if err != nil {
			return nil, err
		} else if slices.Contains(secret, source) {
			return nil, fmt.Errorf("no task is shown %s, which holds secrets of the host or the agent", mount.HostPath)
		}
		switch mount.Propagation {
		case driver.HostToTask:
			volume.propagation = unix.MS_SLAVE
		case driver.Bidirectional:
			if !onSharedMount(mount.HostPath) {
				return nil, fmt.Errorf("%s is not on a shared mount, which bidirectional propagation needs", mount.HostPath)
			}
			volume.propagation = unix.MS_SHARED
		}
		all = append(all, binding{volume, source, inRoot(mount.TaskPath)})
	}
	for _, device := range j.Devices {
		// Read-only protects the node's owner and mode, and does not bar writing to it.
		node, err := cloneMount(device.HostPath, readOnly)
		if err != nil {
			return nil, err
		}
		all = append(all, binding{node, device.HostPath, inRoot(device.TaskPath)})
	}
	sortByTarget(all)
	return all, nil
}

func onSharedMount(path string) bool {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	id, err := proc.MountID(fd)
	return err == nil && proc.IsShared(id)
}

// system opens nothing: its trees tell only a directory from a file.
func (j *Jail) system() (all []binding, err error) {
	for source, target := range j.System {
		source, err := filepath.EvalSymlinks(source)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		part := tree{kind: unix.S_IFREG}
		if info, err := os.Stat(source); err != nil {
			return nil, err
		} else if info.IsDir() {
			part.kind = unix.S_IFDIR
		}
		all = append(all, binding{part, source, inRoot(target)})
	}
	sortByTarget(all)
	return all, nil
}

// below returns path relative to dir, if it lies strictly inside.
func below(dir, path string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/"); !ok {
		return "", false
	}
	return rest, rest != ""
}

func (j *Jail) mountSystem(v *view, system, volumes []binding) error {
	system = slices.DeleteFunc(system, func(part binding) bool { return v.hidden.covers(part.source) })
	later := slices.Concat(system, volumes)
	if j.ResolvConf != "" {
		later = append(later, binding{tree: tree{kind: unix.S_IFREG}, target: resolvConf})
	}
	// A mount point that a read-only directory lacks is made in the task's own.
	for _, b := range later {
		if v.lacks(system, b.target) {
			if _, err := v.root.openMountPoint(b.target, b.kind); err != nil {
				return fmt.Errorf("mounting %s: %w", b.target, err)
			}
		}
	}
	for _, part := range system {
		own, err := v.root.openMountPoint(part.target, part.kind)
		if err != nil {
			return fmt.Errorf("mounting %s: %w", part.target, err)
		}
		if part.kind != unix.S_IFDIR || !hasOwnFiles(own) {
			own = noOwnFiles
		}
		if err := v.show(part.source, part.target, own); err != nil {
			return err
		}
	}
	return nil
}

// lacks reports whether target lies in a part of the system that will not show it.
func (v *view) lacks(system []binding, target string) bool {
	for _, part := range slices.Backward(system) {
		if rest, ok := below(part.target, target); ok {
			path := filepath.Join(part.source, rest)
			_, err := os.Lstat(path)
			return errors.Is(err, fs.ErrNotExist) || v.hidden.covers(path)
		}
	}
	return false
}

// hasOwnFiles reports whether the task's directory has files there, such as a template. A directory
// of the host does not count, and is recognised by being read-only.
func hasOwnFiles(dir int) bool {
	entries, _ := os.ReadDir(fdPath(dir))
	return len(entries) > 0 && unix.Access(fdPath(dir), unix.W_OK) == nil
}

// mountResolvConf keeps the file in /dev, which is in memory and new at each start.
func (j *Jail) mountResolvConf(root, dev tree) error {
	if j.ResolvConf == "" {
		return nil
	}
	file := fdPath(dev.fd) + "/.resolv.conf"
	if err := os.WriteFile(file, []byte(j.ResolvConf), 0o644); err != nil {
		return err
	}
	return root.attachBind(resolvConf, file, readOnly)
}

func (j *Jail) enter(root tree) error {
	if err := unix.Fchdir(root.fd); err != nil {
		return err
	}
	if j.NoPivot {
		if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
			return err
		}
		return unix.Chroot(".")
	}
	// This leaves the old root on top of the new one, from where it is removed.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("%w (a host that runs from a RAM disk needs no_pivot_root)", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}
