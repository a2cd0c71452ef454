// Package plugin holds what an operator sets for the docker and podman drivers, and
// judges tasks by it: in the drivers, and beforehand in "migrate check".
package plugin

import "time"

// DefaultSocket is the name of the engine that serves a task which names none.
const DefaultSocket = "default"

// Config is a plugin "docker" or a plugin "nomad-driver-podman" block.
type Config struct {
	// Endpoint is empty for the engine's usual one.
	Endpoint               string
	TLSCert, TLSKey, TLSCA string
	// Sockets gives the endpoints that a podman task can choose, by name.
	Sockets map[string]string

	AuthFile, AuthHelper             string
	PullTimeout, PullActivityTimeout time.Duration
	// InfraImage is empty for one that is made without a pull.
	InfraImage       string
	InfraPullTimeout time.Duration

	AllowPrivileged, Volumes bool
	// AllowCaps may hold "all".
	AllowCaps, AllowRuntimes []string
	// These are the modes by which tasks may share a namespace. Nil leaves it to AllowPrivileged.
	PIDModes, IPCModes, UTSModes, UsernsModes, CgroupModes, NetworkModes []string
	// These are patterns for what a task may have without AllowPrivileged.
	AllowedDevices, AllowedSecurityOpts []string
	PIDsLimit, OOMScoreAdj              int
	SELinuxLabel                        string

	// RootlessNetwork is the network_mode of a rootless podman task that has none. Empty picks pasta, if podman has it.
	RootlessNetwork string

	ExtraLabels, DNSServers []string
	DisableLogCollection    bool
	LogDriver               string
	LogOptions              map[string]string

	RemoveContainers, RemoveImages bool
	ImageDelay                     time.Duration
	Dangling                       Dangling
}

// Dangling says what becomes of this node's containers that no task accounts for.
type Dangling struct {
	Enabled, DryRun bool
	Period, Grace   time.Duration
}

// Docker returns the defaults of the docker driver.
func Docker() Config {
	c := common()
	c.RemoveImages, c.ImageDelay = true, 3*time.Minute
	c.PullActivityTimeout, c.InfraPullTimeout = 2*time.Minute, 5*time.Minute
	c.AllowRuntimes = []string{"runc", "nvidia"}
	c.AllowCaps = []string{
		"audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod",
		"net_bind_service", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot",
	}
	return c
}

// PodmanWithoutBlock returns the settings of a podman driver that no operator has asked for. It has Docker's guards, as has a block that sets one.
func PodmanWithoutBlock() Config {
	c := common()
	c.AllowCaps = Docker().AllowCaps
	return c
}

// PodmanWithoutVolumes returns the defaults of a block whose only guard is that it turns volumes off, which the
// external driver's can do. That would be void with privileged mode, disks, or a capability such as sys_admin.
func PodmanWithoutVolumes() Config {
	c := PodmanWithoutBlock()
	c.AllowCaps = append(c.AllowCaps, "ipc_lock", "net_admin", "net_broadcast", "net_raw", "sys_nice", "sys_ptrace", "sys_resource", "sys_time")
	return c
}

// Podman returns the defaults of a plugin block that sets no guard. Like the external driver that such a block was written for, they restrict nothing.
func Podman() Config {
	c := common()
	c.AllowPrivileged, c.Volumes, c.AllowCaps = true, true, []string{"all"}
	return c
}

func common() Config {
	return Config{
		Sockets: map[string]string{}, LogOptions: map[string]string{}, PullTimeout: 5 * time.Minute, RemoveContainers: true,
		Dangling: Dangling{Enabled: true, Period: 5 * time.Minute, Grace: 5 * time.Minute},
	}
}
