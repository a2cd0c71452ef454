package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// Containers configures the docker and podman drivers.
type Containers struct {
	Docker, Podman plugin.Config
	hasDockerBlock bool
}

var _ = addSection(section{
	defaults: func(c *Config) { c.Containers = Containers{Docker: plugin.Docker(), Podman: plugin.Podman()} },
	plugins: func(l *loader) schema.Keys {
		c := &l.config.Containers
		// As with raw_exec, a later config block replaces an earlier one whole.
		docker := schema.OnPresent(func() { c.Docker, c.hasDockerBlock = plugin.Docker(), true }, schema.Block(dockerKeys(&c.Docker)))
		podman := schema.OnPresent(func() { c.Podman = plugin.Podman() }, schema.Block(podmanKeys(&c.Podman)))
		podman = schema.OpenBlock(schema.Keys{"args": noEffect, "config": podman})
		return schema.Keys{"docker": schema.OpenBlock(schema.Keys{"args": noEffect, "config": docker}), "nomad-driver-podman": podman, "podman": podman}
	},
	options: map[string]func(*loader, string, string){
		"docker.endpoint":             dockerOption("endpoint"),
		"docker.auth.config":          dockerOption("auth", "config"),
		"docker.auth.helper":          dockerOption("auth", "helper"),
		"docker.tls.cert":             dockerOption("tls", "cert"),
		"docker.tls.key":              dockerOption("tls", "key"),
		"docker.tls.ca":               dockerOption("tls", "ca"),
		"docker.cleanup.image":        dockerOption("gc", "image"),
		"docker.cleanup.image.delay":  dockerOption("gc", "image_delay"),
		"docker.cleanup.container":    dockerOption("gc", "container"),
		"docker.volumes.enabled":      dockerOption("volumes", "enabled"),
		"docker.volumes.selinuxlabel": dockerOption("volumes", "selinuxlabel"),
		"docker.privileged.enabled":   dockerOption("allow_privileged"),
		"docker.caps.allowlist":       dockerOption("allow_caps"),
		"docker.nvidia_runtime":       dockerOption("nvidia_runtime"),
	},
})

func containerKeys(c *plugin.Config) schema.Keys {
	return schema.Keys{
		"allow_caps":             exactly(&c.AllowCaps, schema.Line),
		"allow_privileged":       schema.Override(&c.AllowPrivileged, schema.Bool),
		"auth":                   schema.Block(schema.Keys{"config": schema.Override(&c.AuthFile, schema.Line), "helper": schema.Override(&c.AuthHelper, helperName)}),
		"disable_log_collection": schema.Override(&c.DisableLogCollection, schema.Bool),
		"extra_labels":           exactly(&c.ExtraLabels, schema.Line),
		"volumes":                schema.Block(schema.Keys{"enabled": schema.Override(&c.Volumes, schema.Bool), "selinuxlabel": schema.Override(&c.SELinuxLabel, schema.Line)}),
		"allowed_modes": schema.Block(schema.Keys{
			"pid": exactly(&c.PIDModes, schema.Line), "ipc": exactly(&c.IPCModes, schema.Line),
			"uts": exactly(&c.UTSModes, schema.Line), "userns": exactly(&c.UsernsModes, schema.Line),
		}),
	}
}

func dockerKeys(c *plugin.Config) schema.Keys {
	positive := schema.DurationAtLeast(time.Millisecond)
	return containerKeys(c).With(schema.Keys{
		"allow_runtimes": exactly(&c.AllowRuntimes, schema.Line),
		// A container that has the name is adopted or replaced, so there is nothing to repeat.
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
		"nvidia_runtime":           noEffect,
		"oom_score_adj":            schema.Override(&c.OOMScoreAdj, schema.Between(0, 1000)),
		"pids_limit":               schema.Override(&c.PIDsLimit, schema.Count),
		"pull_activity_timeout":    schema.Override(&c.PullActivityTimeout, positive),
		"tls":                      schema.Block(schema.Keys{"cert": schema.Override(&c.TLSCert, schema.Line), "key": schema.Override(&c.TLSKey, schema.Line), "ca": schema.Override(&c.TLSCA, schema.Line)}),

		"windows_allow_insecure_container_admin": noEffect,
	})
}

func podmanKeys(c *plugin.Config) schema.Keys {
	return containerKeys(c).With(schema.Keys{
		"client_http_timeout": noEffect,
		"dns_servers":         exactly(&c.DNSServers, ipAddress),
		"gc":                  schema.Block(schema.Keys{"container": schema.Override(&c.RemoveContainers, schema.Bool)}),
		"logging":             schema.Block(schema.Keys{"driver": schema.Override(&c.LogDriver, schema.OneOf("nomad", "journald")), "options": logOptions(c)}),
		"recover_stopped":     noEffect,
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

// exactly declares a list that replaces its default even if it is empty.
func exactly(dst *[]string, parse func(string) (string, error)) schema.Key {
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

func ipAddress(s string) (string, error) {
	if _, err := netip.ParseAddr(s); err != nil {
		return "", fmt.Errorf("must hold IP addresses, not %s", schema.Quote(s))
	}
	return s, nil
}

// dockerOption reads an entry of client.options as the key of the plugin block that took its place.
func dockerOption(names ...string) func(*loader, string, string) {
	return func(l *loader, path, value string) {
		at := l.Origin(path)
		if l.config.Containers.hasDockerBlock {
			l.WarnAt(at, path, `has no effect beside a plugin "docker" block`)
			return
		}
		n := hcltree.Node{Kind: hcltree.Scalar, Pos: at, Text: value}
		if names[0] == "allow_caps" {
			n = hcltree.Node{Kind: hcltree.List, Pos: at}
			for _, item := range schema.SplitList(value) {
				n.Children = append(n.Children, hcltree.Node{Kind: hcltree.Scalar, Pos: at, Text: item})
			}
		}
		if len(names) > 1 {
			n.Name = names[1]
			n = hcltree.Node{Kind: hcltree.Block, Pos: at, Children: []hcltree.Node{n}}
		}
		dockerKeys(&l.config.Containers.Docker)[names[0]](l.Decoder, path, []hcltree.Node{n})
	}
}
