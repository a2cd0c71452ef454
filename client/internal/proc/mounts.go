package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

// Mount is a row of the mount table.
type Mount struct {
	Source, Point, Type string
	// Options are separated by commas.
	Options string
}

// Mounts returns this process's mount table, in the order of mounting.
//
// It does not use procfs, which leaves the kernel's escapes in paths, and returns
// no table at all if one mount has a row that it cannot parse, such as an overlay
// with 64 KiB of options. See TestMounts and BenchmarkMounts.
func Mounts() ([]Mount, error) {
	table, err := os.ReadFile("/proc/self/mounts")
	return ParseMounts(string(table)), err
}

// ParseMounts reads a table in the format of /proc/self/mounts.
func ParseMounts(table string) (mounts []Mount) {
	for line := range strings.Lines(table) {
		// Each single space separates, since a source may be empty.
		if row := strings.SplitN(line, " ", 5); len(row) == 5 {
			mounts = append(mounts, Mount{Source: unescape(row[0]), Point: unescape(row[1]), Type: row[2], Options: row[3]})
		}
	}
	return mounts
}

var escapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`, `\043`, "#")

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return escapes.Replace(field)
}

// MountID names the mount that holds an open file. Unlike a device number, it
// tells a bind mount from the directory around it.
func MountID(fd int) (string, error) {
	process, err := Self()
	if err != nil {
		return "", err
	}
	info, err := process.FDInfo(strconv.Itoa(fd))
	if err != nil {
		return "", err
	} else if info.MntID == "" {
		return "", errors.New("its fdinfo has no mnt_id")
	}
	return info.MntID, nil
}

// IsShared reports whether the mount with this ID propagates mounts to its peers.
// It avoids procfs for the same reason as Mounts: another mount's row could fail it.
func IsShared(mountID string) bool {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(table)) {
		if strings.HasPrefix(line, mountID+" ") {
			return strings.Contains(line, " shared:")
		}
	}
	return false
}
