package driverconfig

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/go-units"
)

// Container is the config block of a docker or a podman task.
type Container struct {
	// Image is a reference without a transport. It is empty if only an archive names one.
	Image string
	// Archive is a file of images to load, by a path from the task's directory. ArchiveURL is one to download.
	Archive                 string
	ArchiveURL              *url.URL
	Auth                    RegistryAuth
	AuthSoftFail, ForcePull bool
	PullTimeout             time.Duration
	OS, Arch, Variant       string
	// Socket names one of podman's sockets.
	Socket string

	Command, WorkDir         string
	Args, Entrypoint         []string
	Init, Interactive, TTY   bool
	InitPath, Runtime        string
	NoHealthchecks           bool
	Labels, Sysctl           map[string]string
	LogDriver                string
	LogOptions, StorageOpt   map[string]string
	Privileged, ReadOnlyRoot bool

	CapAdd, CapDrop, GroupAdd, SecurityOpt            []string
	PIDMode, IPCMode, UTSMode, UsernsMode, CgroupMode string

	Volumes      []Volume
	VolumeDriver string
	Mounts       []Mount
	Devices      []Device
	Tmpfs        []string

	NetworkMode, Hostname                             string
	Ports, Aliases, ExtraHosts, DNSSearch, DNSOptions []string
	PortMap                                           map[string]int64
	DNSServers                                        []netip.Addr
	IPv4, IPv6                                        netip.Addr
	MAC                                               net.HardwareAddr
	AdvertiseIPv6                                     bool
	// GroupNetworkWins says that NetworkMode counts only in a group without a network namespace.
	GroupNetworkWins bool

	CPUHardLimit                      bool
	CPUSet                            string
	CPUPeriod, PIDsLimit, OOMScoreAdj int64
	MemoryHardLimitMB, Swappiness     int64
	// These are bytes.
	MemoryReservation, MemorySwap, ShmSize int64
	Ulimits                                map[string]Ulimit
}

// RegistryAuth is a task's auth block.
type RegistryAuth struct {
	Username, Password, ServerAddress string
	SkipTLSVerify                     bool
}

// Volume is an entry of volumes, written SOURCE:TARGET[:OPTIONS].
type Volume struct {
	Source, Target string
	Options        []string
}

// Mount is a mount block.
type Mount struct {
	Type, Source, Target  string
	ReadOnly, NoCopy      bool
	Propagation, Driver   string
	Labels, DriverOptions map[string]string
	Size, Mode            int64
}

// Device is an entry of devices.
type Device struct{ HostPath, ContainerPath, Permissions string }

// Ulimit is a soft and a hard limit. -1 stands for none.
type Ulimit struct{ Soft, Hard int64 }

// keysWith declares the keys that docker and podman share, and the driver's own.
func (c *Container) keysWith(own fields) fields {
	declared := fields{
		"args":               textsField(&c.Args),
		"auth_soft_fail":     boolField(&c.AuthSoftFail),
		"cap_add":            textsField(&c.CapAdd),
		"cap_drop":           textsField(&c.CapDrop),
		"command":            textField(&c.Command),
		"cpu_cfs_period":     intField(&c.CPUPeriod, 0, 1_000_000),
		"cpu_hard_limit":     boolField(&c.CPUHardLimit),
		"extra_hosts":        listField(&c.ExtraHosts, parseExtraHost),
		"force_pull":         boolField(&c.ForcePull),
		"hostname":           textField(&c.Hostname),
		"image_pull_timeout": parsedField(&c.PullTimeout, parseTimeout),
		"init":               boolField(&c.Init),
		"ipc_mode":           textField(&c.IPCMode),
		"ipv4_address":       parsedField(&c.IPv4, parseOptionalIP),
		"ipv6_address":       parsedField(&c.IPv6, parseOptionalIP),
		"labels":             textMapField(&c.Labels),
		"network_mode":       textField(&c.NetworkMode),
		"oom_score_adj":      intField(&c.OOMScoreAdj, 0, 1000),
		"pids_limit":         intField(&c.PIDsLimit, -1, 1<<30),
		"port_map":           mapField(&c.PortMap, wholeNumber(1, 65535)),
		"ports":              textsField(&c.Ports),
		"privileged":         boolField(&c.Privileged),
		"readonly_rootfs":    boolField(&c.ReadOnlyRoot),
		"security_opt":       c.securityField(""),
		"shm_size":           parsedField(&c.ShmSize, parseSize),
		"sysctl":             textMapField(&c.Sysctl),
		"tmpfs":              textsField(&c.Tmpfs),
		"tty":                boolField(&c.TTY),
		"ulimit":             mapField(&c.Ulimits, parseUlimit),
		"volumes":            listField(&c.Volumes, parseVolume),
	}
	maps.Copy(declared, own)
	return declared
}

func decodeContainer(driver string, config map[string]any, uninterpolated bool, declared fields) error {
	return prefixed(driver+" config: ", errors.Join(requireKey(config, "image"), declared.read(config, uninterpolated)))
}

func (c *Container) securityField(prefix string) field {
	return listField(&c.SecurityOpt, func(text string) (string, error) { return prefix + text, nil })
}

func parseImage(text string) (string, error) {
	if text == "" {
		return "", nil // requireKey reports it
	}
	if _, err := reference.ParseAnyReference(text); err != nil {
		return "", fmt.Errorf("must name an image, not %q: %w", text, err)
	}
	return text, nil
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d <= 0) {
		return 0, fmt.Errorf(`must be a duration such as "5m", not %q`, text)
	}
	return d, nil
}

func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ip, fmt.Errorf("must hold an IP address, not %q", text)
	}
	return ip, nil
}

func parseOptionalIP(text string) (netip.Addr, error) {
	if text == "" {
		return netip.Addr{}, nil
	}
	return parseIP(text)
}

func parseMAC(text string) (net.HardwareAddr, error) {
	mac, err := net.ParseMAC(text)
	if err != nil && text != "" {
		return nil, fmt.Errorf("must hold a MAC address, not %q", text)
	}
	return mac, nil
}

func parseExtraHost(text string) (string, error) {
	name, ip, _ := strings.Cut(text, ":")
	if _, err := netip.ParseAddr(ip); err != nil && ip != "host-gateway" || len(strings.Fields(name)) == 0 || strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("must hold entries like NAME:IP, not %q", text)
	}
	return text, nil
}

func parseSize(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	size, err := units.RAMInBytes(text)
	if err != nil || size < 0 {
		return 0, fmt.Errorf(`must be a number of bytes, or a size such as "64m", not %q`, text)
	}
	return size, nil
}

func parseUlimit(text string) (Ulimit, error) {
	first, second, both := strings.Cut(text, ":")
	if !both {
		second = first
	}
	soft, errSoft := strconv.ParseInt(first, 10, 64)
	hard, errHard := strconv.ParseInt(second, 10, 64)
	if errSoft != nil || errHard != nil {
		return Ulimit{}, fmt.Errorf("must be LIMIT or SOFT:HARD, not %q", text)
	}
	return Ulimit{soft, hard}, nil
}

func parseVolume(text string) (Volume, error) {
	parts := strings.Split(text, ":")
	if len(parts) < 2 || len(parts) > 3 || parts[0] == "" || !path.IsAbs(parts[1]) {
		return Volume{}, fmt.Errorf("must hold entries like SOURCE:/TARGET or SOURCE:/TARGET:OPTIONS, not %q", text)
	}
	volume := Volume{Source: parts[0], Target: parts[1]}
	if len(parts) == 3 && parts[2] != "" {
		volume.Options = strings.Split(parts[2], ",")
	}
	return volume, nil
}

func parsePermissions(text string) (string, error) {
	if strings.Trim(text, "rwm") != "" {
		return "", fmt.Errorf("must give permissions by the letters r, w and m, not %q", text)
	}
	return text, nil
}
