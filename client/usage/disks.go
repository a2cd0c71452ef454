package usage

import (
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// measureDisks leaves out network file systems, which may never answer, and virtual ones.
func measureDisks() ([]*api.HostDiskStats, error) {
	// procfs does not read this file.
	known, err := os.ReadFile("/proc/filesystems")
	if err != nil {
		return nil, err
	}
	mounts, err := proc.Mounts()
	if err != nil {
		return nil, err
	}
	onDisk := map[string]bool{"zfs": true}
	for line := range strings.Lines(string(known)) {
		if row := strings.Fields(line); len(row) == 1 {
			onDisk[row[0]] = true
		}
	}
	disks := []*api.HostDiskStats{}
	for _, mount := range mounts {
		if !onDisk[mount.Type] {
			continue
		}
		// A mount may be gone by now, or closed to the agent's user.
		if disk, err := measureDisk(mount.Point); err == nil {
			disk.Device, disk.Mountpoint = mount.Source, mount.Point
			disks = append(disks, disk)
		}
	}
	return disks, nil
}

func measureDisk(path string) (*api.HostDiskStats, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return nil, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	block, used := uint64(stat.Bsize), stat.Blocks-stat.Bfree
	return &api.HostDiskStats{
		Size: stat.Blocks * block, Used: used * block, Available: stat.Bavail * block,
		UsedPercent: percent(used, used+stat.Bavail), InodesUsedPercent: percent(stat.Files-min(stat.Ffree, stat.Files), stat.Files),
	}, nil
}
