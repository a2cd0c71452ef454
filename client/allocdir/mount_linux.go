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

	"github.com/drover/drover/client/internal/proc"
)

func fdPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// mountID tells mounts apart even where the device does not, as for a bind mount.
func mountID(file *os.File) (string, error) {
	id, err := proc.MountID(int(file.Fd()))
	if err != nil {
		return "", fmt.Errorf("cannot tell which mount holds %s: %v", file.Name(), err) //nolint:errorlint // It must not pass for a file that is gone.
	}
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
	mounts, err := proc.Mounts()
	for _, mount := range mounts {
		if point, ok := strings.CutPrefix(mount.Point, resolved+"/"); ok {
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
