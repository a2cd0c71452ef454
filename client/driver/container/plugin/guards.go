package plugin

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/glob"
	"github.com/drover/drover/jobspec/driverconfig"
)

// VolumesDisabled opens each refusal that volumes.enabled lifts.
const VolumesDisabled = "volumes are not enabled (see volumes.enabled in the plugin block)"

var (
	// ownModes give a container a namespace that it shares with nothing that exists.
	ownModes = strings.Fields("private none shareable auto keep-id nomap")
	// confiningOptions are the security options that take none of the engine's defaults away.
	confiningOptions = strings.Fields("no-new-privileges no-new-privileges=true mask=* seccomp=builtin apparmor=docker-default")
	// plainVolumeOptions cannot name another path.
	plainVolumeOptions = strings.Fields("ro rw z Z U nocopy exec noexec suid nosuid dev nodev private rprivate shared rshared slave rslave cached delegated consistent")
	// pathLogOptions name a file that the engine reads or writes.
	pathLogOptions = strings.Fields("path *-path *-capath *-cert *-tls-key *-cert-file *-key-file *-ca-file")
	// plainPastaOptions only shape the network. Others write files, or enter any namespace.
	plainPastaOptions = strings.Fields(`-4 -6 -a -D -g -i -I -m -M -n -o -S -t -T -u -U --address --config-net --dns --dns-forward --dns-host
		--gateway --host-lo-to-ns-lo --interface --ipv4-only --ipv6-only --mac-addr --map-guest-addr --map-gw --map-host-loopback --mtu --netmask
		--no-dhcp --no-dhcpv6 --no-icmp --no-map-gw --no-ndp --no-ra --no-tcp --no-udp --ns-ifname --ns-mac-addr --outbound --outbound-if4
		--outbound-if6 --search --tcp-ns --tcp-ports --udp-ns --udp-ports`)
)

// Task is what the guards judge.
type Task struct {
	*driverconfig.Container
	// Dir is the task's directory, and SharedDir the group's. Both lie in that of the allocation.
	AllocID, Dir, SharedDir string
	// GroupHasNetwork says that the group has a network namespace.
	GroupHasNetwork bool
}

// JoinsGroup reports whether the task uses its group's network namespace.
func (t Task) JoinsGroup() bool {
	return t.GroupHasNetwork && (t.NetworkMode == "" || t.GroupNetworkWins)
}

// HolderName is the name of the container that holds an allocation's network for Docker.
func HolderName(allocID string) string { return "nomad_init_" + allocID }

// Locate makes a path of the job's absolute, and says where in the allocation's directory it is, if at all.
func (t Task) Locate(given string) (full, within string, inside bool) {
	if full = filepath.Clean(given); !path.IsAbs(given) {
		full = filepath.Join(t.Dir, given)
	}
	within, err := filepath.Rel(filepath.Dir(t.Dir), full)
	return full, within, err == nil && filepath.IsLocal(within)
}

// Refusals lists what a task asks for and the block does not allow, each with the setting that would.
// It does not follow a volume's symlinks: the driver does that as it mounts the volume.
func (c *Config) Refusals(t Task) []string {
	g := guard{Config: c, task: t}
	g.checkRights()
	g.checkNamespaces()
	if !c.AllowPrivileged {
		g.checkConfinement()
	}
	if !c.Volumes {
		g.checkMounts()
	}
	if !c.AllowPrivileged && !c.Volumes {
		g.checkLogOptions()
	}
	return g.refusals
}

// AllowsCap takes a name as CapNames gives it.
func (c *Config) AllowsCap(name string) bool {
	allowed := CapNames(c.AllowCaps)
	return slices.Contains(allowed, "all") || slices.Contains(allowed, name)
}

// CapNames spells capabilities in lower case, without "cap_".
func CapNames(given []string) []string {
	names := make([]string, len(given))
	for i, name := range given {
		names[i] = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "cap_")
	}
	return names
}

// guard gathers the refusals of one task.
type guard struct {
	*Config
	task     Task
	refusals []string
}

func (g *guard) refuse(format string, args ...any) {
	g.refusals = append(g.refusals, fmt.Sprintf(format, args...))
}

func (g *guard) checkRights() {
	t := g.task
	if t.Privileged && !g.AllowPrivileged {
		g.refuse("privileged mode is disabled on this node: its plugin block does not set allow_privileged")
	}
	if refused := slices.DeleteFunc(CapNames(t.CapAdd), g.AllowsCap); len(refused) > 0 {
		g.refuse("driver does not allow the following capabilities: %s (see allow_caps in its plugin block)", strings.Join(refused, ", "))
	}
	if t.Runtime != "" && !slices.Contains(g.AllowRuntimes, t.Runtime) {
		g.refuse("requested runtime %q is not allowed (see allow_runtimes in the plugin block)", t.Runtime)
	}
	if limit := int64(g.PIDsLimit); limit > 0 && (t.PIDsLimit > limit || t.PIDsLimit < 0) {
		g.refuse("pids_limit %d is above the %d that the plugin block allows", t.PIDsLimit, limit)
	}
}

func (g *guard) checkNamespaces() {
	t, network := g.task, ""
	// The host's network is open to all, but not another job's, with its loopback services and its resolv.conf.
	if kind, other, _ := strings.Cut(t.NetworkMode, ":"); (kind == "container" || kind == "ns") && other != HolderName(t.AllocID) && !t.JoinsGroup() {
		network = t.NetworkMode
	}
	for _, space := range []struct {
		name, mode string
		listed     []string
	}{
		{"pid", t.PIDMode, g.PIDModes}, {"ipc", t.IPCMode, g.IPCModes}, {"uts", t.UTSMode, g.UTSModes},
		{"userns", t.UsernsMode, g.UsernsModes}, {"cgroupns", t.CgroupMode, g.CgroupModes}, {"network", network, g.NetworkModes},
	} {
		kind, other, _ := strings.Cut(space.mode, ":")
		// Any other container may have the host's namespace, or be another job's.
		inGroup := kind == "task" || kind == "container" && strings.HasSuffix(other, "-"+t.AllocID) && !strings.ContainsAny(other, ":/")
		switch {
		case space.mode == "" || slices.Contains(ownModes, kind) || slices.Contains(space.listed, kind):
		case space.listed != nil:
			g.refuse("%s mode %q is not allowed: allowed_modes.%[1]s in the plugin block lacks %[3]q, and holds even with allow_privileged", space.name, space.mode, kind)
		case !g.AllowPrivileged && !inGroup:
			g.refuse("%s mode %q is not allowed: it needs allow_privileged in the plugin block, or %q in its allowed_modes.%[1]s", space.name, space.mode, kind)
		}
	}
}

// checkConfinement knows what is harmless and refuses the rest, since engines keep adding options.
func (g *guard) checkConfinement() {
	for _, given := range g.task.SecurityOpt {
		option := securityOption(given)
		allowed := slices.ContainsFunc(g.AllowedSecurityOpts, func(pattern string) bool { return glob.Match(securityOption(pattern), option) })
		if !allowed && !glob.MatchAny(confiningOptions, option) {
			g.refuse("security_opt %q is not allowed: it needs allow_privileged in the plugin block, or an entry in its allowed_security_opts", given)
		}
	}
	for _, device := range g.task.Devices {
		if err := g.CheckDevice(device.HostPath); err != nil {
			g.refuse("%v", err)
		}
	}
	if options, ok := strings.CutPrefix(g.task.NetworkMode, "pasta:"); ok && !g.task.JoinsGroup() {
		for option := range strings.SplitSeq(options, ",") {
			if name, _, _ := strings.Cut(option, "="); strings.HasPrefix(name, "-") && !slices.Contains(plainPastaOptions, name) {
				g.refuse("the option %q of pasta is not allowed: it needs allow_privileged in the plugin block", name)
			}
		}
	}
}

// securityOption spells an option as KEY=VALUE. Engines also read KEY:VALUE, if there is no "=".
func securityOption(given string) string {
	if !strings.Contains(given, "=") {
		given = strings.Replace(given, ":", "=", 1)
	}
	// With ".." in it, a profile's path could match a pattern and lead elsewhere.
	if profile, ok := strings.CutPrefix(given, "seccomp="); ok && strings.Contains(profile, "..") {
		return "seccomp=" + path.Join("/", profile)
	}
	return given
}

func (g *guard) checkMounts() {
	t := g.task
	for _, volume := range t.Volumes {
		for _, option := range volume.Options {
			if !slices.Contains(plainVolumeOptions, option) {
				g.refuse("%s; cannot mount with the option %q", VolumesDisabled, option)
			}
		}
		if t.VolumeDriver != "" {
			g.refuse("%s; cannot use volume driver %q", VolumesDisabled, t.VolumeDriver)
		} else {
			g.checkSource(volume.Source, slices.Contains(volume.Options, "ro"))
		}
	}
	for _, mount := range t.Mounts {
		switch mount.Type {
		case "tmpfs":
		case "bind":
			g.checkSource(mount.Source, mount.ReadOnly)
		default: // a volume's driver can bind any path
			g.refuse("%s; cannot mount volume %q", VolumesDisabled, mount.Source)
		}
	}
	if t.Init && t.InitPath != "" {
		g.refuse("%s; cannot mount init_path %q", VolumesDisabled, t.InitPath)
	}
	if _, _, inside := t.Locate(t.Archive); t.Archive != "" && !inside {
		g.refuse("%s; cannot load an image from host path %q", VolumesDisabled, t.Archive)
	}
}

func (g *guard) checkSource(given string, readOnly bool) {
	if _, within, inside := g.task.Locate(given); !inside {
		g.refuse("%s; cannot mount host path %q", VolumesDisabled, given)
	} else if err := g.task.CheckWritable(given, within); err != nil && !readOnly {
		g.refuse("%v", err)
	}
}

// CheckWritable judges a place in the allocation's directory while volumes are disabled. A task
// that can write at its top could replace the directories that another task mounts with links.
func (t Task) CheckWritable(given, within string) error {
	if strings.ContainsRune(within, filepath.Separator) || within == filepath.Base(t.SharedDir) || within == filepath.Base(t.Dir) {
		return nil
	}
	return fmt.Errorf("%s; %q holds the directories of other tasks, and can be mounted only read-only", VolumesDisabled, given)
}

func (g *guard) checkLogOptions() {
	for _, key := range slices.Sorted(maps.Keys(g.task.LogOptions)) {
		// podman joins a key to its value, and splits them again at the first "=".
		name, _, _ := strings.Cut(strings.ToLower(key), "=")
		value := g.task.LogOptions[key]
		scheme, socket, _ := strings.Cut(strings.ToLower(value), ":")
		toSocket := strings.HasSuffix(name, "-address") && (scheme == "unix" || scheme == "unixgram") && socket != "///dev/log"
		if toSocket || value != "" && glob.MatchAny(pathLogOptions, name) || name != strings.ToLower(key) {
			g.refuse("%s; the logging option %q names a host path", VolumesDisabled, key)
		}
	}
}
