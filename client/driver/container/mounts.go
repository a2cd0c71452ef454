package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/moby/api/types/mount"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/pin"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/jobspec/driverconfig"
)

var propagations = map[driver.Propagation]string{driver.HostToTask: "rslave", driver.Bidirectional: "rshared"}

func (s *spec) setMounts(ctx context.Context) error {
	if err := pin.RemoveAll(s.owner.pinDir()); err != nil {
		return err
	}
	for _, dir := range []struct{ source, name string }{
		{s.task.SharedDir, allocdir.Shared},
		{filepath.Join(s.task.Dir, allocdir.Local), allocdir.Local},
		{filepath.Join(s.task.Dir, allocdir.Secrets), allocdir.Secrets},
	} {
		// An earlier start that had the task's directory as a volume could leave a link.
		if info, err := os.Lstat(dir.source); err != nil {
			return err
		} else if !info.IsDir() {
			return invalidf("%s is not a directory", dir.source)
		}
		s.bind(dir.source, "/"+dir.name, s.plugin.SELinuxLabel)
	}
	for _, m := range s.task.Mounts {
		// The engine would make a directory in its place.
		if _, err := os.Stat(m.HostPath); err != nil {
			return fmt.Errorf("cannot mount at %s: %w", m.TaskPath, err)
		}
		s.bind(m.HostPath, path.Join("/", m.TaskPath), readOnlyOption(m.ReadOnly), propagations[m.Propagation], m.SELinuxLabel)
	}
	for _, volume := range s.c.Volumes {
		if err := s.addVolume(ctx, volume); err != nil {
			return err
		}
	}
	for _, m := range s.c.Mounts {
		if err := s.addMount(ctx, m); err != nil {
			return err
		}
	}
	s.host.Tmpfs = map[string]string{}
	for _, entry := range s.c.Tmpfs {
		target, options, _ := strings.Cut(entry, ":")
		s.host.Tmpfs[target] = options
	}
	return nil
}

func readOnlyOption(readOnly bool) string {
	if readOnly {
		return "ro"
	}
	return ""
}

// bind prefers the short form, which alone takes an SELinux label. It skips empty options.
func (s *spec) bind(source, target string, options ...string) {
	options = slices.DeleteFunc(slices.Clone(options), func(option string) bool { return option == "" })
	if !strings.Contains(source+target, ":") {
		s.host.Binds = append(s.host.Binds, strings.TrimSuffix(source+":"+target+":"+strings.Join(options, ","), ":"))
		return
	}
	m := mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: slices.Contains(options, "ro")}
	for _, option := range options {
		if slices.Contains(mount.Propagations, mount.Propagation(option)) {
			m.BindOptions = &mount.BindOptions{Propagation: mount.Propagation(option)}
		}
	}
	s.host.Mounts = append(s.host.Mounts, m)
}

func (s *spec) addVolume(ctx context.Context, v driverconfig.Volume) (err error) {
	source := v.Source
	if s.c.VolumeDriver == "" {
		if source, err = s.hostPath(ctx, source, slices.Contains(v.Options, "ro"), true); err != nil {
			return err
		}
	}
	label := s.plugin.SELinuxLabel
	if slices.Contains(v.Options, "z") || slices.Contains(v.Options, "Z") {
		label = ""
	}
	s.bind(source, v.Target, append(slices.Clone(v.Options), label)...)
	return nil
}

func (s *spec) addMount(ctx context.Context, m driverconfig.Mount) (err error) {
	made := mount.Mount{Type: mount.Type(m.Type), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
	switch made.Type {
	case mount.TypeBind:
		made.BindOptions = &mount.BindOptions{Propagation: mount.Propagation(m.Propagation)}
		made.Source, err = s.hostPath(ctx, m.Source, m.ReadOnly, false)
	case mount.TypeTmpfs:
		made.TmpfsOptions = &mount.TmpfsOptions{SizeBytes: m.Size, Mode: os.FileMode(m.Mode)}
	default:
		made.VolumeOptions = &mount.VolumeOptions{NoCopy: m.NoCopy, Labels: m.Labels}
		if m.Driver != "" || m.DriverOptions != nil {
			made.VolumeOptions.DriverConfig = &mount.Driver{Name: m.Driver, Options: m.DriverOptions}
		}
	}
	s.host.Mounts = append(s.host.Mounts, made)
	return err
}

// hostPath returns what the engine is to mount for a path of the job's. With
// volumes disabled, that is certain to be inside the allocation's directory.
func (s *spec) hostPath(ctx context.Context, given string, readOnly, create bool) (string, error) {
	full, within, inside := s.judged().Locate(given)
	if !inside && s.plugin.Volumes {
		return full, nil
	} else if !inside {
		return "", invalidf("%s; cannot mount host path %q", plugin.VolumesDisabled, given)
	}
	root, err := os.OpenRoot(filepath.Dir(s.task.Dir))
	if err != nil {
		return "", err
	}
	defer root.Close()
	if _, err := root.Lstat(within); create && errors.Is(err, os.ErrNotExist) {
		_ = root.MkdirAll(within, 0o755) // what follows reports a path that is still missing
	}
	if s.plugin.Volumes {
		return full, nil
	}

	base, err := filepath.EvalSymlinks(root.Name())
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(full)
	if err != nil {
		return "", fmt.Errorf("cannot mount %q: %w", given, err)
	}
	if within, err = filepath.Rel(base, resolved); err != nil || !filepath.IsLocal(within) {
		return "", invalidf("%s; cannot mount %q, which a symlink leads out of the allocation's directory", plugin.VolumesDisabled, given)
	}
	if strings.Contains(within, "/") {
		return s.pin(ctx, root, within, resolved)
	}
	if !readOnly {
		return resolved, asInvalid(s.judged().CheckWritable(given, within))
	}
	return resolved, nil
}

// pin mounts a file where no task can reach its name, so that
// none can swap it for a link before the engine has mounted it. Where the agent
// cannot do that for the engine, it returns the resolved path.
func (s *spec) pin(ctx context.Context, root *os.Root, within, resolved string) (string, error) {
	at := filepath.Join(s.owner.pinDir(), strconv.Itoa(len(s.host.Binds)+len(s.host.Mounts)+len(s.host.Devices)))
	if pinned, err := pin.Bind(ctx, s.engine, root, within, at); err != nil {
		return "", fmt.Errorf("cannot mount %s: %w", resolved, err)
	} else if pinned {
		return at, nil
	}
	return resolved, nil
}

// openFile opens a plain file that a job names. One inside the allocation must not lead out of it.
func (s *spec) openFile(given string, anywhere bool) (file *os.File, err error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY
	full, within, inside := s.judged().Locate(given)
	switch {
	case inside:
		file, err = openInRoot(filepath.Dir(s.task.Dir), within, flags)
	case anywhere:
		file, err = os.OpenFile(full, flags, 0)
	default:
		err = errors.New("it is outside the allocation's directory, and " + plugin.VolumesDisabled)
	}
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, errors.New("it is not a plain file")
	}
	return file, nil
}

func openInRoot(dir, name string, flags int) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(name, flags, 0)
}
