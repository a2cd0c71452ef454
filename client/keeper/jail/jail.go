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
	// Hidden are directories of the host that System must not reveal.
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
}
