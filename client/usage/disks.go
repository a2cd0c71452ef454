package usage

import (
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sys/unix"
)

// measureDisks leaves out network file systems, which may never answer, and virtual ones.
func measureDisks() ([]*api.HostDiskStats, error) {
	known, err := os.ReadFile("/proc/filesystems")
	if err != nil {
		return nil, err
	}
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, err
	}
	onDisk := map[string]bool{"zfs": true}
	for line := range strings.Lines(string(known)) {
		if row := strings.Fields(line); len(row) == 1 {
			onDisk[row[0]] = true
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	disks := []*api.HostDiskStats{}
	for line := range strings.Lines(string(mounts)) {
		row := strings.Fields(line)
		if len(row) < 3 || !onDisk[row[2]] {
			continue
		}
		// A mount may be gone by now, or closed to the agent's user.
		point := unescape.Replace(row[1])
		if disk, err := measureDisk(point); err == nil {
			disk.Device, disk.Mountpoint = unescape.Replace(row[0]), point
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
