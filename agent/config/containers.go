package config

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// Containers configures the docker and podman drivers.
type Containers struct {
	Docker, Podman                 plugin.Config
	hasDockerBlock, hasPodmanBlock bool
}

func (c *Containers) section() section.Section {
	*c = Containers{Docker: plugin.Docker(), Podman: plugin.PodmanWithoutBlock()}
	// As with raw_exec, a later config block replaces an earlier one whole.
	docker := schema.OnPresent(func() { c.Docker, c.hasDockerBlock = plugin.Docker(), true }, schema.Block(dockerKeys(&c.Docker)))
	podman := schema.OnPresent(func() {
		if !c.hasPodmanBlock {
			c.Podman, c.hasPodmanBlock = plugin.Podman(), true
		}
	}, schema.OpenBlock(schema.Keys{"args": section.NoEffect, "config": podmanConfig(&c.Podman)}))
	return section.Section{
		Plugins: schema.Keys{"docker": schema.OpenBlock(schema.Keys{"args": section.NoEffect, "config": docker}), "nomad-driver-podman": podman, "podman": podman},
	}
}

func containerKeys(c *plugin.Config) schema.Keys {
	return schema.Keys{
		"allow_caps":             replaceAlways(&c.AllowCaps, schema.Line),
		"allow_privileged":       schema.Override(&c.AllowPrivileged, schema.Bool),
		"allowed_devices":        replaceAlways(&c.AllowedDevices, devicePattern),
		"allowed_security_opts":  replaceAlways(&c.AllowedSecurityOpts, schema.Line),
		"auth":                   schema.Block(schema.Keys{"config": schema.Override(&c.AuthFile, schema.Line), "helper": schema.Override(&c.AuthHelper, helperName)}),
		"disable_log_collection": schema.Override(&c.DisableLogCollection, schema.Bool),
		"extra_labels":           replaceAlways(&c.ExtraLabels, schema.Line),
		"volumes":                schema.Block(volumeKeys(c)),
		"allowed_modes": schema.Block(schema.Keys{
			"pid": replaceAlways(&c.PIDModes, schema.Line), "ipc": replaceAlways(&c.IPCModes, schema.Line),
			"uts": replaceAlways(&c.UTSModes, schema.Line), "userns": replaceAlways(&c.UsernsModes, schema.Line),
			"cgroupns": replaceAlways(&c.CgroupModes, schema.Line), "network": replaceAlways(&c.NetworkModes, schema.Line),
		}),
	}
}

func volumeKeys(c *plugin.Config) schema.Keys {
	return schema.Keys{"enabled": schema.Override(&c.Volumes, schema.Bool), "selinuxlabel": schema.Override(&c.SELinuxLabel, schema.Line)}
}

func dockerKeys(c *plugin.Config) schema.Keys {
	positive := schema.DurationAtLeast(time.Millisecond)
	return containerKeys(c).With(schema.Keys{
		"allow_runtimes": replaceAlways(&c.AllowRuntimes, schema.Line),
		// Unused: a container of the same name is adopted or replaced, so creation is never retried.
		"container_exists_attempts": schema.Checked(schema.Count),
		"endpoint":                  schema.Override(&c.Endpoint, engineEndpoint),
		"gc": schema.Block(schema.Keys{
			"container":   schema.Override(&c.RemoveContainers, schema.Bool),
			"image":       schema.Override(&c.RemoveImages, schema.Bool),
			"image_delay": schema.Override(&c.ImageDelay, schema.Duration),
			"dangling_containers": schema.Block(schema.Keys{
				"enabled":        schema.Override(&c.Dangling.Enabled, schema.Bool),
				"dry_run":        schema.Override(&c.Dangling.DryRun, schema.Bool),
				"period":         schema.Override(&c.Dangling.Period, positive),
				"creation_grace": schema.Override(&c.Dangling.Grace, schema.Duration),
			}),
		}),
		"image_pull_timeout":       schema.Override(&c.PullTimeout, positive),
		"infra_image":              schema.Override(&c.InfraImage, schema.Line),
		"infra_image_pull_timeout": schema.Override(&c.InfraPullTimeout, positive),
		"logging":                  schema.Block(schema.Keys{"type": schema.Override(&c.LogDriver, schema.Line), "config": logOptions(c)}),
		"nvidia_runtime":           section.NoEffect,
		"oom_score_adj":            schema.Override(&c.OOMScoreAdj, schema.Between(0, 1000)),
		"pids_limit":               schema.Override(&c.PIDsLimit, schema.Count),
		"pull_activity_timeout":    schema.Override(&c.PullActivityTimeout, positive),
		"tls":                      schema.Block(schema.Keys{"cert": schema.Override(&c.TLSCert, schema.Line), "key": schema.Override(&c.TLSKey, schema.Line), "ca": schema.Override(&c.TLSCA, schema.Line)}),

		"windows_allow_insecure_container_admin": section.NoEffect,
	})
}

// podmanConfig reads a config block. One that sets a guard has Docker's for those that it leaves
// out, since privileged mode, every capability and host volumes are each a way to the host.
func podmanConfig(c *plugin.Config) schema.Key {
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		*c = plugin.PodmanWithoutBlock()
		keys, setsGuard, setsCaps, setsVolumes := podmanKeys(c), false, false, false
		for name, key := range keys {
			if strings.HasPrefix(name, "allow") {
				keys[name] = schema.OnPresent(func() { setsGuard, setsCaps = true, setsCaps || name == "allow_caps" }, key)
			}
		}
		volumes := volumeKeys(c)
		volumes["enabled"] = schema.OnPresent(func() { setsVolumes = true }, volumes["enabled"])
		keys["volumes"] = schema.Block(volumes)
		if schema.Block(keys)(d, path, values); setsGuard && !c.AllowPrivileged {
			return
		}
		open := plugin.Podman()
		if !setsGuard && setsVolumes && !c.Volumes {
			open = plugin.PodmanWithoutVolumes()
		}
		c.AllowPrivileged = open.AllowPrivileged
		if !setsCaps {
			c.AllowCaps = open.AllowCaps
		}
		if !setsVolumes {
			c.Volumes = open.Volumes
		}
	}
}

func podmanKeys(c *plugin.Config) schema.Keys {
	return containerKeys(c).With(schema.Keys{
		"client_http_timeout": section.NoEffect,
		"dns_servers":         replaceAlways(&c.DNSServers, optionalIPAddress),
		"gc":                  schema.Block(schema.Keys{"container": schema.Override(&c.RemoveContainers, schema.Bool)}),
		"logging":             schema.Block(schema.Keys{"driver": schema.Override(&c.LogDriver, schema.OneOf("nomad", "journald")), "options": logOptions(c)}),
		"networking":          schema.Block(schema.Keys{"default_rootless_mode": schema.Override(&c.RootlessNetwork, schema.OneOf("pasta", "slirp4netns", "bridge", "host", "none"))}),
		"recover_stopped":     section.NoEffect,
		"socket":              podmanSockets(c),
		"socket_path":         schema.Override(&c.Endpoint, engineEndpoint),
	})
}

func podmanSockets(c *plugin.Config) schema.Key {
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		for _, b := range d.Blocks(path, values) {
			name, endpoint := plugin.DefaultSocket, ""
			schema.Block(schema.Keys{"name": schema.Override(&name, schema.Line), "socket_path": schema.Override(&endpoint, engineEndpoint)})(d, path, []hcltree.Node{b})
			if endpoint == "" || c.Sockets[name] != "" {
				d.FailAt(b.Pos, path, "needs a socket_path, and a name that no other socket has")
			}
			// The first serves as the default, unless another has that name.
			if len(c.Sockets) == 0 || name == plugin.DefaultSocket {
				c.Endpoint = endpoint
			}
			c.Sockets[name] = endpoint
		}
	}
}

func logOptions(c *plugin.Config) schema.Key {
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		schema.Map(c.LogOptions, nil)(d, path, values)
	}
}

// replaceAlways declares a list that replaces its default even if it is empty.
func replaceAlways(dst *[]string, parse func(string) (string, error)) schema.Key {
	return schema.OnPresent(func() { *dst = []string{} }, schema.Replace(dst, parse))
}

func engineEndpoint(s string) (string, error) {
	scheme, rest, _ := strings.Cut(s, "://")
	if s == "" {
		return "", schema.ErrBlank
	} else if rest == "" || !slices.Contains([]string{"unix", "tcp", "http"}, scheme) {
		return "", fmt.Errorf("must be like unix:///PATH or tcp://HOST:PORT, not %s", schema.Quote(s))
	} else if scheme == "http" {
		s = "tcp://" + rest
	}
	return schema.Line(s)
}

func helperName(s string) (string, error) {
	if strings.Contains(s, "/") {
		return "", fmt.Errorf("must be what follows docker-credential- in the name of a program, not %s", schema.Quote(s))
	}
	return schema.Line(s)
}

func devicePattern(s string) (string, error) {
	if _, err := path.Match(s, ""); err != nil || !path.IsAbs(s) {
		return "", fmt.Errorf("must hold absolute paths or patterns such as /dev/sd*, not %s", schema.Quote(s))
	}
	return schema.Line(s)
}

func optionalIPAddress(s string) (string, error) {
	if _, err := netip.ParseAddr(s); err != nil && s != "" {
		return "", fmt.Errorf("must hold IP addresses, not %s", schema.Quote(s))
	}
	return s, nil
}

// dockerOptions maps each entry of client.options to the key of the docker
// plugin block that replaced it.
var dockerOptions = map[string][]string{
	"docker.endpoint":             {"endpoint"},
	"docker.auth.config":          {"auth", "config"},
	"docker.auth.helper":          {"auth", "helper"},
	"docker.tls.cert":             {"tls", "cert"},
	"docker.tls.key":              {"tls", "key"},
	"docker.tls.ca":               {"tls", "ca"},
	"docker.cleanup.image":        {"gc", "image"},
	"docker.cleanup.image.delay":  {"gc", "image_delay"},
	"docker.cleanup.container":    {"gc", "container"},
	"docker.volumes.enabled":      {"volumes", "enabled"},
	"docker.volumes.selinuxlabel": {"volumes", "selinuxlabel"},
	"docker.privileged.enabled":   {"allow_privileged"},
	"docker.caps.allowlist":       {"allow_caps"},
	"docker.nvidia_runtime":       {"nvidia_runtime"},
}

// applyDockerOption decodes an entry of client.options as the key that names gives.
func (c *Containers) applyDockerOption(d *schema.Decoder, path string, names []string, value string) {
	if c.hasDockerBlock {
		d.Warn(path, `has no effect beside a plugin "docker" block`)
		return
	}
	pos := d.Origin(path)
	n := hcltree.Node{Pos: pos, Text: value}
	if names[0] == "allow_caps" {
		n = hcltree.Node{Kind: hcltree.List, Pos: pos}
		for _, item := range schema.SplitList(value) {
			n.Children = append(n.Children, hcltree.Node{Pos: pos, Text: item})
		}
	}
	dockerKeys(&c.Docker)[names[0]](d, path, []hcltree.Node{hcltree.Nest(names, n)})
}
