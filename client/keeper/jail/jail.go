// Package jail gives a process a root directory of its own, and takes away its
// privileges. All mounts are made in the process's own mount namespace, so the
// host never sees them and they end with the task.
package jail

import "github.com/drover/drover/client/driver"

// Jail is what a task is confined to.
type Jail struct {
	// Root is the task's directory, and Shared is shown in it as /alloc.
	Root, Shared string
	// System gives, by the host's path, where each is shown read-only. One that
	// the host lacks is skipped.
	System map[string]string
	// Copied says that upstream built the root, where System is a copy in Root.
	Copied bool
	// Hidden are files and directories of the host that neither System nor a mount reveals. They need not exist.
	Hidden  []string
	Mounts  []driver.Mount
	Devices []driver.Device
	// ResolvConf, unless empty, is the text of /etc/resolv.conf.
	ResolvConf string

	HostPID, HostIPC bool
	// NoPivot is for hosts that run from the initial RAM disk.
	NoPivot bool
	// Capabilities has a bit set for each that the task keeps.
	Capabilities uint64
	// Seccomp refuses the system calls that lead out of a jail. Landlock keeps the task from
	// the abstract sockets and the /proc entries of processes that it has not started.
	Seccomp, Landlock bool
	// DeviceRules name all devices that the task may open. With none, it may open any.
	DeviceRules []DeviceRule
}

// DeviceRule names devices by their numbers.
type DeviceRule struct {
	Block        bool
	Major, Minor int32
}

// AnyMinor makes a DeviceRule name every device of a major number.
const AnyMinor = -1

// StandardDevices are those in every task's /dev: null, zero, full, random, urandom, tty, ptmx and the terminals.
func StandardDevices() []DeviceRule {
	return []DeviceRule{
		{Major: 1, Minor: 3}, {Major: 1, Minor: 5}, {Major: 1, Minor: 7}, {Major: 1, Minor: 8}, {Major: 1, Minor: 9},
		{Major: 5, Minor: 0}, {Major: 5, Minor: 2}, {Major: 136, Minor: AnyMinor},
	}
}
