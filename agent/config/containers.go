package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/client/driver/container/plugin"
)

// Containers configures the docker and podman drivers.
type Containers struct {
	Docker, Podman plugin.Config
	hasDockerBlock bool
}

var _ = addSection(section{
	defaults: func(c *Config) { c.Containers = Containers{Docker: plugin.Docker(), Podman: plugin.Podman()} },
	plugins: func(l *loader) keys {
		c := &l.config.Containers
		// As with raw_exec, a later config block replaces an earlier one whole.
		docker := after(func() { c.Docker, c.hasDockerBlock = plugin.Docker(), true }, block(dockerKeys(&c.Docker)))
		podman := after(func() { c.Podman = plugin.Podman() }, block(podmanKeys(&c.Podman)))
		podman = openBlock(keys{"args": noEffect, "config": podman})
		return keys{"docker": openBlock(keys{"args": noEffect, "config": docker}), "nomad-driver-podman": podman, "podman": podman}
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

func containerKeys(c *plugin.Config) keys {
	return keys{
		"allow_caps":             exactly(&c.AllowCaps, line),
		"allow_privileged":       override(&c.AllowPrivileged, boolean),
		"auth":                   block(keys{"config": override(&c.AuthFile, line), "helper": override(&c.AuthHelper, helperName)}),
		"disable_log_collection": override(&c.DisableLogCollection, boolean),
		"extra_labels":           exactly(&c.ExtraLabels, line),
		"volumes":                block(keys{"enabled": override(&c.Volumes, boolean), "selinuxlabel": override(&c.SELinuxLabel, line)}),
		"allowed_modes": block(keys{
			"pid": exactly(&c.PIDModes, line), "ipc": exactly(&c.IPCModes, line),
			"uts": exactly(&c.UTSModes, line), "userns": exactly(&c.UsernsModes, line),
		}),
	}
}

func dockerKeys(c *plugin.Config) keys {
	positive := durationFrom(time.Millisecond)
	return containerKeys(c).with(keys{
		"allow_runtimes": exactly(&c.AllowRuntimes, line),
		// A container that has the name is adopted or replaced, so there is nothing to repeat.
		"container_exists_attempts": checked(count),
		"endpoint":                  override(&c.Endpoint, engineEndpoint),
		"gc": block(keys{
			"container":   override(&c.RemoveContainers, boolean),
			"image":       override(&c.RemoveImages, boolean),
			"image_delay": override(&c.ImageDelay, duration),
			"dangling_containers": block(keys{
				"enabled":        override(&c.Dangling.Enabled, boolean),
				"dry_run":        override(&c.Dangling.DryRun, boolean),
				"period":         override(&c.Dangling.Period, positive),
				"creation_grace": override(&c.Dangling.Grace, duration),
			}),
		}),
		"image_pull_timeout":       override(&c.PullTimeout, positive),
		"infra_image":              override(&c.InfraImage, line),
		"infra_image_pull_timeout": override(&c.InfraPullTimeout, positive),
		"logging":                  block(keys{"type": override(&c.LogDriver, line), "config": logOptions(c)}),
		"nvidia_runtime":           noEffect,
		"oom_score_adj":            override(&c.OOMScoreAdj, between(0, 1000)),
		"pids_limit":               override(&c.PIDsLimit, count),
		"pull_activity_timeout":    override(&c.PullActivityTimeout, positive),
		"tls":                      block(keys{"cert": override(&c.TLSCert, line), "key": override(&c.TLSKey, line), "ca": override(&c.TLSCA, line)}),

		"windows_allow_insecure_container_admin": noEffect,
	})
}

func podmanKeys(c *plugin.Config) keys {
	return containerKeys(c).with(keys{
		"client_http_timeout": noEffect,
		"dns_servers":         exactly(&c.DNSServers, ipAddress),
		"gc":                  block(keys{"container": override(&c.RemoveContainers, boolean)}),
		"logging":             block(keys{"driver": override(&c.LogDriver, oneOf("nomad", "journald")), "options": logOptions(c)}),
		"recover_stopped":     noEffect,
		"socket":              podmanSockets(c),
		"socket_path":         override(&c.Endpoint, engineEndpoint),
	})
}

func podmanSockets(c *plugin.Config) key {
	return func(l *loader, path string, values []node) {
		for _, b := range l.blocks(path, values) {
			name, endpoint := plugin.DefaultSocket, ""
			block(keys{"name": override(&name, line), "socket_path": override(&endpoint, engineEndpoint)})(l, path, []node{b})
			if endpoint == "" || c.Sockets[name] != "" {
				l.fail(b.at, path, "needs a socket_path, and a name that no other socket has")
			}
			// The first serves as the default, unless another has that name.
			if len(c.Sockets) == 0 || name == plugin.DefaultSocket {
				c.Endpoint = endpoint
			}
			c.Sockets[name] = endpoint
		}
	}
}

func logOptions(c *plugin.Config) key {
	return func(l *loader, path string, values []node) {
		mapping(c.LogOptions, func(_, _ string) error { return nil })(l, path, values)
	}
}

// exactly declares a list that replaces its default even if it is empty.
func exactly(dst *[]string, parse func(string) (string, error)) key {
	return after(func() { *dst = []string{} }, replaced(dst, parse))
}

func engineEndpoint(s string) (string, error) {
	scheme, rest, _ := strings.Cut(s, "://")
	if s == "" {
		return "", errBlank
	} else if rest == "" || !slices.Contains([]string{"unix", "tcp", "http"}, scheme) {
		return "", fmt.Errorf("must be like unix:///PATH or tcp://HOST:PORT, not %s", quote(s))
	} else if scheme == "http" {
		s = "tcp://" + rest
	}
	return line(s)
}

func helperName(s string) (string, error) {
	if strings.Contains(s, "/") {
		return "", fmt.Errorf("must be what follows docker-credential- in the name of a program, not %s", quote(s))
	}
	return line(s)
}

func ipAddress(s string) (string, error) {
	if _, err := netip.ParseAddr(s); err != nil {
		return "", fmt.Errorf("must hold IP addresses, not %s", quote(s))
	}
	return s, nil
}

// dockerOption reads an entry of client.options as the key of the plugin block that took its place.
func dockerOption(names ...string) func(*loader, string, string) {
	return func(l *loader, path, value string) {
		at := l.origin[path]
		if l.config.Containers.hasDockerBlock {
			l.warn(at, path, `has no effect beside a plugin "docker" block`)
			return
		}
		n := node{kind: kindScalar, at: at, text: value}
		if names[0] == "allow_caps" {
			n = node{kind: kindList, at: at}
			for _, item := range splitList(value) {
				n.children = append(n.children, node{kind: kindScalar, at: at, text: item})
			}
		}
		if len(names) > 1 {
			n.name = names[1]
			n = node{kind: kindBlock, at: at, children: []node{n}}
		}
		dockerKeys(&l.config.Containers.Docker)[names[0]](l, path, []node{n})
	}
}
