package exec

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper/jail"
)

// deviceRules allow the standard devices, those that are the source of a mount, and allow_devices.
func (d *Driver) deviceRules(task *driver.Task, capabilities uint64) []jail.DeviceRule {
	var paths []string
	for _, mount := range task.Mounts {
		paths = append(paths, mount.HostPath)
	}
	if slices.Contains(paths, "/dev") {
		// A CSI plugin that may mount disks opens ones that do not exist yet.
		if capabilities&(1<<unix.CAP_SYS_ADMIN) != 0 || slices.Contains(d.config.AllowDevices, allDevices) {
			return nil
		}
		for _, pattern := range d.config.AllowDevices {
			found, _ := filepath.Glob(pattern)
			paths = append(paths, found...)
		}
	}
	for _, device := range task.Devices {
		paths = append(paths, device.HostPath)
	}
	rules := jail.StandardDevices()
	for _, path := range paths {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // The mount reports a failure.
		if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFCHR || kind == unix.S_IFBLK {
			number := uint64(stat.Rdev) //nolint:unconvert // It is narrower on some architectures.
			rules = append(rules, jail.DeviceRule{Block: kind == unix.S_IFBLK, Major: int32(unix.Major(number)), Minor: int32(unix.Minor(number))})
		}
	}
	return rules
}

const allDevices = "all"
