package driver

import "github.com/hashicorp/nomad/api"

// Surroundings is the mounts, devices and network that providers have set up for a task. A driver
// that cannot give a task some part of it fails the start with ErrInvalidTask.
type Surroundings struct {
	Mounts  []Mount
	Devices []Device
	// Network is nil on the host's network.
	Network *Network
	// DNS is the group's network.dns block, already interpolated, or nil.
	DNS *api.DNSConfig
}

// Mount shows a path of the host to a task. The client has checked HostPath, so
// a driver's guards on volumes do not apply.
type Mount struct {
	HostPath string
	// TaskPath is relative to the task's root, whether or not it starts with a slash.
	TaskPath     string
	ReadOnly     bool
	Propagation  Propagation
	SELinuxLabel string
	// Unowned marks a directory that the agent made for tasks, without being told for which user.
	Unowned bool
}

// Propagation says which way mounts made below a Mount travel.
type Propagation string

// These are the values of a volume_mount's propagation_mode. Empty means Private.
const (
	Private       Propagation = "private"
	HostToTask    Propagation = "host-to-task"
	Bidirectional Propagation = "bidirectional"
)

// Device shows a device node of the host to a task.
type Device struct {
	HostPath, TaskPath string
	// Permissions holds some of "rwm".
	Permissions string
}

// Network is a network namespace that the tasks of a group share.
type Network struct {
	// Path is a file that setns accepts.
	Path string
	// Holder is the container that has the namespace, if a NetworkOwner made it.
	Holder string `json:",omitempty"`
	// Hostname is empty unless the job sets one. IP is empty in mode "none".
	Hostname string `json:",omitempty"`
	IP       string `json:",omitempty"`
}

// Address is where a task can be reached on a network of its driver's making.
type Address struct {
	IP string
	// Ports gives, by label, the ports of a task's port_map.
	Ports map[string]int `json:",omitempty"`
	// Advertise makes it the address of services with address_mode "auto".
	Advertise bool `json:",omitempty"`
}
