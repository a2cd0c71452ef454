package allocdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func fdPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// mountID tells mounts apart even where the device does not, as for a bind mount.
func mountID(file *os.File) (string, error) {
	info, err := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", file.Fd()))
	_, rest, found := strings.Cut(string(info), "mnt_id:")
	if !found {
		return "", fmt.Errorf("cannot tell which mount holds %s: %v", file.Name(), err) //nolint:errorlint // It must not pass for a file that is gone.
	}
	id, _, _ := strings.Cut(rest, "\n")
	return id, nil
}

func detach(parent *os.File, name string) error {
	// O_PATH asks nothing of the mounted file system, which may hang.
	mount, err := openIn(parent, name, unix.O_PATH)
	if err != nil {
		return err
	}
	defer mount.Close()
	// Else the unmounting of what lies below would propagate to where it came from.
	if err := unix.Mount("", fdPath(mount), "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return unix.Unmount(fdPath(mount), unix.MNT_DETACH)
}

// mountPoints returns those below the directory, relative to it, outermost first.
func (d Dir) mountPoints() (points []string, err error) {
	resolved, err := filepath.EvalSymlinks(string(d))
	if err != nil {
		return nil, err
	}
	table, err := os.ReadFile("/proc/self/mounts")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`, `\043`, "#")
	for line := range strings.Lines(string(table)) {
		if point, ok := strings.CutPrefix(unescape.Replace(strings.Split(line, " ")[1]), resolved+"/"); ok {
			points = append(points, point)
		}
	}
	slices.Sort(points)
	return points, err
}

func mountTmpfs(dir *os.File, megabytes int) error {
	options := "mode=777,size=" + strconv.Itoa(megabytes) + "m"
	if uid, gid, ok := nobody(); ok {
		options += fmt.Sprintf(",uid=%d,gid=%d", uid, gid)
	}
	const flags = unix.MS_NOEXEC | unix.MS_NOSUID | unix.MS_NODEV
	// noswap came with Linux 6.4.
	err := unix.Mount("tmpfs", fdPath(dir), "tmpfs", flags, options+",noswap")
	if errors.Is(err, unix.EINVAL) {
		err = unix.Mount("tmpfs", fdPath(dir), "tmpfs", flags, options)
	}
	if err != nil {
		return &os.PathError{Op: "mount a tmpfs on", Path: dir.Name(), Err: err}
	}
	return nil
}
