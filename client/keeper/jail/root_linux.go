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

// sortByTarget puts each binding after those that it lies in.
func sortByTarget(bindings []binding) {
	slices.SortStableFunc(bindings, func(a, b binding) int { return strings.Compare(a.target, b.target) })
}

// Build makes the jail the root of the calling process, which must have been
// started with CloneFlags.
func (j *Jail) Build() error {
	defer unix.Umask(unix.Umask(0))
	// Volumes are copied while this namespace still shares mounts with the host's.
	volumes, err := j.volumes()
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
	root, err := j.openRoot()
	if err != nil {
		return err
	}
	if err := j.mountSystem(root, system, volumes); err != nil {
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
	}
	if err := j.enter(root); err != nil {
		return fmt.Errorf("changing the root directory: %w", err)
	}
	return nil
}

func (j *Jail) openRoot() (tree, error) {
	dir, err := unix.Open(j.Root, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return tree{}, &os.PathError{Op: "open", Path: j.Root, Err: err}
	}
	root, err := cloneMount(fdPath(dir), noSuidNoDev)
	if err != nil {
		return root, err
	}
	return root, root.attachAt(dir)
}

func (j *Jail) volumes() (all []binding, err error) {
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
		switch mount.Propagation {
		case driver.HostToTask:
			volume.propagation = unix.MS_SLAVE
		case driver.Bidirectional:
			if !onSharedMount(mount.HostPath) {
				return nil, fmt.Errorf("%s is not on a shared mount, which bidirectional propagation needs", mount.HostPath)
			}
			volume.propagation = unix.MS_SHARED
		}
		all = append(all, binding{tree: volume, target: inRoot(mount.TaskPath)})
	}
	for _, device := range j.Devices {
		// Read-only protects the node's owner and mode, and does not bar writing to it.
		node, err := cloneMount(device.HostPath, readOnly)
		if err != nil {
			return nil, err
		}
		all = append(all, binding{tree: node, target: inRoot(device.TaskPath)})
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

func (j *Jail) system() (all []binding, err error) {
	for source, target := range j.System {
		source, err := filepath.EvalSymlinks(source)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		part, err := cloneMount(source, readOnly)
		if err != nil {
			return nil, err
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

func (j *Jail) mountSystem(root tree, system, volumes []binding) error {
	later := slices.Concat(system, volumes)
	if j.ResolvConf != "" {
		later = append(later, binding{tree: tree{kind: unix.S_IFREG}, target: resolvConf})
	}
	// A mount point that a read-only directory lacks is made in the task's own.
	for _, b := range later {
		if missingFromSystem(system, b.target) {
			if _, err := root.openMountPoint(b.target, b.kind); err != nil {
				return fmt.Errorf("mounting %s: %w", b.target, err)
			}
		}
	}
	for _, part := range system {
		if err := errors.Join(mountPart(root, part), j.hide(root, part)); err != nil {
			return err
		}
	}
	return nil
}

func missingFromSystem(system []binding, target string) bool {
	for _, part := range slices.Backward(system) {
		if rest, ok := below(part.target, target); ok {
			_, err := os.Lstat(filepath.Join(part.source, rest))
			return errors.Is(err, fs.ErrNotExist)
		}
	}
	return false
}

// mountPart mounts a path of the host. If the task's directory has files at the same
// path, such as a template, it overlays them on the host's.
func mountPart(root tree, part binding) error {
	target, err := root.openMountPoint(part.target, part.kind)
	if err == nil && part.kind == unix.S_IFDIR && hasOwnFiles(target) {
		var host int
		if host, err = unix.Open(part.source, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			part.tree, err = newFS("overlay", readOnly, "lowerdir="+fdPath(target)+":"+fdPath(host))
		}
	}
	if err == nil {
		err = part.attachAt(target)
	}
	if err != nil {
		return fmt.Errorf("mounting %s: %w", part.target, err)
	}
	return nil
}

// hasOwnFiles reports whether the task's directory has files there. A directory of
// the host does not count, and is recognised by being read-only.
func hasOwnFiles(dir int) bool {
	entries, _ := os.ReadDir(fdPath(dir))
	return len(entries) > 0 && unix.Access(fdPath(dir), unix.W_OK) == nil
}

func (j *Jail) hide(root tree, part binding) error {
	for _, dir := range j.Hidden {
		dir, err := filepath.EvalSymlinks(dir)
		rest, ok := below(part.source, dir)
		if err != nil || !ok && dir != part.source {
			continue
		}
		target := filepath.Join(part.target, rest)
		// It may lie in one that is hidden already.
		if _, err := os.Lstat(fdPath(root.fd) + target); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := root.attachNew(target, "tmpfs", readOnly); err != nil {
			return err
		}
	}
	return nil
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
