package plugin

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// guardedNames are the usual names of disks and memory. By them a job can be judged on a machine that lacks the device.
var guardedNames = regexp.MustCompile(`^/dev(/(k?mem|port|cdrom|dvd|(s|h|v|xv)d[a-z]+\d*|` +
	`(dm-|drbd|loop|md|mmcblk|mtd|nbd|ng|nvme|pmem|ram|rbd|sg|sr|zd|zram)\d.*|(block|bsg|disk|mapper|md|zvol)(/.*)?))?$`)

// AllowsDevice reports whether tasks may have whatever is at a clean, absolute path.
func (c *Config) AllowsDevice(path string) bool {
	return c.AllowPrivileged || slices.ContainsFunc(c.AllowedDevices, func(pattern string) bool {
		matches, _ := filepath.Match(filepath.Clean(pattern), path) // the configuration has checked the pattern
		return matches
	})
}

// CheckDevice refuses a path that leads to the host's disks or memory: a device, a
// link to one, or a directory with either. One that is missing is judged by its name.
func (c *Config) CheckDevice(given string) error {
	path := filepath.Join("/", given)
	if c.AllowsDevice(path) {
		return nil
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil && guardedNames.MatchString(path) {
		return deviceRefusal(given, path)
	} else if err != nil || c.AllowsDevice(resolved) {
		return nil
	}
	return filepath.WalkDir(resolved, func(node string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("device %q cannot be judged: %w; it needs allow_privileged in the plugin block, or an entry in its allowed_devices", given, err)
		} else if entry.Type()&(fs.ModeDevice|fs.ModeSymlink) == 0 || c.AllowsDevice(node) {
			return nil
		}
		if info, err := os.Stat(node); err == nil && reachesHost(info) {
			return deviceRefusal(given, node)
		}
		return nil
	})
}

func deviceRefusal(given, node string) error {
	if node != given {
		given += " (" + node + ")"
	}
	return fmt.Errorf("device %s is not allowed, since it reaches the host's disks or memory: "+
		"it needs allow_privileged in the plugin block, or an entry in its allowed_devices", given)
}

func reachesHost(info fs.FileInfo) bool {
	mode := info.Mode()
	return mode&fs.ModeDevice != 0 && (mode&fs.ModeCharDevice == 0 || isRawAccess(info))
}
