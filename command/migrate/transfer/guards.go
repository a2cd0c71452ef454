package transfer

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/model"
)

// anyAllocID stands for the ID that an allocation will have.
const anyAllocID = "ALLOC_ID"

var (
	reference = regexp.MustCompile(`\$\{\s*([\w.-]+)\s*\}`)
	// ordinaryDevices pass the guards on every node.
	ordinaryDevices = regexp.MustCompile(`^/dev/(tty|serial|dri|net/tun|fuse|snd|video|nvidia|kvm|bus/usb|input|null|zero|u?random)`)
	// guardedKeys are the keys of a task's config that the guards read.
	guardedKeys = strings.Fields(`apparmor_profile cap_add cgroupns devices init_path ipc_mode mount mounts network_mode pid_mode privileged
		security_opt selinux_opts userns userns_mode uts_mode volume_driver volumes`)
)

// nodeGuards is what is known of one container driver's plugin block on the nodes.
type nodeGuards struct {
	// What loosest refuses runs on no node, and what strictest refuses may not run on some. loosest is nil if it is unknown.
	strictest, loosest *plugin.Config
	// sameRuntimes is set if the nodes' allow_runtimes is unknown, and is what the jobs run under already.
	sameRuntimes bool
}

// useClient takes the guards from a client's configuration. A driver that it denies runs no task, and gets none.
func (c *Check) useClient(settings *config.Config) {
	c.guards, c.client = map[string]nodeGuards{}, settings
	allow, deny := settings.Client.DriverAllowlist, settings.Client.DriverDenylist
	for name, block := range map[string]*plugin.Config{
		driverconfig.DockerName: &settings.Containers.Docker, driverconfig.PodmanName: &settings.Containers.Podman,
	} {
		if (len(allow) == 0 || slices.Contains(allow, name)) && !slices.Contains(deny, name) {
			c.guards[name] = nodeGuards{strictest: block, loosest: block}
		}
	}
}

// useNodes takes the guards from the attributes of the source's nodes, unless a client's configuration was given.
func (c *Check) useNodes(nodes []map[string]string, drover bool) {
	if c.client != nil {
		return
	}
	// Upstream runs podman only with a plugin block. No attribute says whether that turns volumes off, which
	// brings other guards with it. A job that mounts one would not run there now.
	podman := plugin.PodmanWithoutVolumes()
	podman.Volumes = true
	c.guards = map[string]nodeGuards{driverconfig.PodmanName: {strictest: &podman}}
	if drover {
		c.guards[driverconfig.PodmanName] = nodeGuards{strictest: new(plugin.PodmanWithoutBlock())}
	}
	strictest, loosest := plugin.Docker(), plugin.Docker()
	strictest.AllowPrivileged, strictest.Volumes, strictest.AllowCaps, loosest.AllowCaps = true, true, []string{"all"}, []string{"all"}
	found := false
	for _, attributes := range nodes {
		if attributes["driver.docker"] != "" {
			privileged, volumes := attributes["driver.docker.privileged.enabled"] == "true", attributes["driver.docker.volumes.enabled"] == "true"
			strictest.AllowPrivileged, strictest.Volumes = strictest.AllowPrivileged && privileged, strictest.Volumes && volumes
			loosest.AllowPrivileged, loosest.Volumes, found = loosest.AllowPrivileged || privileged, loosest.Volumes || volumes, true
		}
	}
	switch {
	case !found:
		c.guards[driverconfig.DockerName] = nodeGuards{strictest: new(plugin.Docker())}
	case drover: // its nodes may have allowances that no attribute shows
		c.guards[driverconfig.DockerName] = nodeGuards{strictest: &strictest, sameRuntimes: true}
	default:
		c.guards[driverconfig.DockerName] = nodeGuards{strictest: &strictest, loosest: &loosest, sameRuntimes: true}
	}
}

// guardsOf returns what the container drivers would say of an admitted job's tasks.
func (c *Check) guardsOf(ref Ref, job *api.Job) (entries []Entry) {
	if c.guards == nil {
		c.guards = map[string]nodeGuards{
			driverconfig.DockerName: {strictest: new(plugin.Docker())}, driverconfig.PodmanName: {strictest: new(plugin.PodmanWithoutBlock())},
		}
	}
	for _, t := range tasksOf(job) {
		guards, guarded := c.guards[t.Driver]
		if !guarded {
			continue
		}
		note := func(verdict Verdict, text string) {
			entries = append(entries, ref.entry(verdict, "group %q, task %q: %s", ptr.Deref(t.group.Name), t.Name, text))
		}
		task, undecided := t.asStarted(ptr.Deref(c.client).Client.Meta)
		var certain []string
		if guards.loosest != nil {
			certain = guards.refusals(*guards.loosest, task)
		}
		for _, refusal := range guards.refusals(*guards.strictest, task) {
			if slices.Contains(certain, refusal) {
				note(Refused, refusal)
			} else {
				note(Warning, refusal+". To know whether a node allows it, give that client's -config")
			}
		}
		for _, doubt := range doubts(guards.strictest, task, undecided) {
			note(Warning, doubt)
		}
	}
	return entries
}

func (g nodeGuards) refusals(block plugin.Config, task plugin.Task) []string {
	if g.sameRuntimes {
		block.AllowRuntimes = []string{task.Runtime}
	}
	return block.Refusals(task)
}

// doubts lists what only the node can judge.
func doubts(block *plugin.Config, task plugin.Task, undecided []string) (texts []string) {
	for _, key := range undecided {
		allowed, setting := block.AllowPrivileged, "allow_privileged"
		switch key {
		case "init_path", "mount", "mounts", "volume_driver", "volumes":
			allowed, setting = block.Volumes, "volumes.enabled"
		case "cap_add":
			allowed, setting = block.AllowsCap("all"), "allow_caps"
		}
		if !allowed {
			texts = append(texts, fmt.Sprintf("%s is known only when the task starts, and may need %s in the plugin block", key, setting))
		}
	}
	for _, device := range task.Devices {
		name := path.Join("/", device.HostPath)
		if _, err := os.Stat(name); err != nil && !block.AllowsDevice(name) && block.CheckDevice(name) == nil && !ordinaryDevices.MatchString(name) {
			texts = append(texts, fmt.Sprintf("device %s is not on this machine; if it is a disk, it needs allow_privileged or allowed_devices in the plugin block", name))
		}
	}
	return texts
}

// knownReferences are those that have a value before there is an allocation.
func (t taskInJob) knownReferences(nodeMeta map[string]string) map[string]string {
	known := map[string]string{
		"NOMAD_ALLOC_ID": anyAllocID, "NOMAD_ALLOC_DIR": "/alloc", "NOMAD_TASK_DIR": "/local", "NOMAD_SECRETS_DIR": "/secrets",
		"NOMAD_NAMESPACE": ptr.Deref(t.job.Namespace), "NOMAD_JOB_NAME": ptr.Deref(t.job.Name), "NOMAD_JOB_ID": ptr.Deref(t.job.ID),
		"NOMAD_GROUP_NAME": ptr.Deref(t.group.Name), "NOMAD_TASK_NAME": t.Name,
	}
	for _, meta := range []map[string]string{t.job.Meta, t.group.Meta, t.Meta} {
		for name, value := range meta {
			known["NOMAD_META_"+name] = value
		}
	}
	for name, value := range nodeMeta {
		known["meta."+name] = value
	}
	maps.Copy(known, t.Env)
	return known
}

// asStarted fills in the known references, and names the guarded keys that hold others.
func (t taskInJob) asStarted(nodeMeta map[string]string) (task plugin.Task, undecided []string) {
	known, filled := t.knownReferences(nodeMeta), map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(t.Config)) {
		open := false
		if filled[key] = fillIn(t.Config[key], known, &open); open && slices.Contains(guardedKeys, key) {
			undecided = append(undecided, key)
		}
	}
	decode := driverconfig.DecodeDocker
	if t.Driver == driverconfig.PodmanName {
		decode = driverconfig.DecodePodman
	}
	// Admission has passed the config, so an error is about a value that is not known yet.
	container, _ := decode(filled)
	container.Devices = slices.DeleteFunc(container.Devices, func(d driverconfig.Device) bool { return d.HostPath == "" })
	return plugin.Task{
		Container: container, AllocID: anyAllocID, Dir: path.Join("/", anyAllocID, t.Name), SharedDir: path.Join("/", anyAllocID, "alloc"),
		GroupHasNetwork: model.NetworkMode(t.group) != model.HostMode,
	}, undecided
}

// fillIn copies a value of a config, and sets open if a reference stays in it.
// It leaves out a text that starts with one, since that could be anything.
func fillIn(value any, known map[string]string, open *bool) any {
	switch value := value.(type) {
	case string:
		text := reference.ReplaceAllStringFunc(value, func(match string) string {
			if found, ok := known[reference.FindStringSubmatch(match)[1]]; ok {
				return found
			}
			return match
		})
		if *open = *open || strings.Contains(text, "${"); strings.HasPrefix(text, "${") {
			return nil
		}
		return text
	case map[string]any:
		block := map[string]any{}
		for key, item := range value {
			block[key] = fillIn(item, known, open)
		}
		return block
	case []any:
		list := []any{}
		for _, item := range value {
			if item = fillIn(item, known, open); item != nil {
				list = append(list, item)
			}
		}
		return list
	}
	return value
}
