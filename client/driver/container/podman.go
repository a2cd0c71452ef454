package container

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/jobspec/driverconfig"
)

// libpod is podman's own API, which serves where its Docker API falls short.
const libpod = "/v4.0.0/libpod"

// NewPodman returns the podman driver, without calling the engine. The caller closes it.
func NewPodman(config Config) (*Driver, error) {
	d := new(Driver)
	return d, d.open(podmanDialect{new(factCache)}, config)
}

type podmanDialect struct{ facts *factCache }

func (podmanDialect) name() string { return driverconfig.PodmanName }

func (podmanDialect) decode(config map[string]any) (*driverconfig.Container, error) {
	return driverconfig.DecodePodman(config)
}

func (podmanDialect) defaultEndpoint() string {
	if uid := os.Geteuid(); uid != 0 {
		return fmt.Sprintf("unix:///run/user/%d/podman/podman.sock", uid)
	}
	return "unix:///run/podman/podman.sock"
}

func (podmanDialect) logsPath() (string, bool) { return libpod, true }

// logFile is used wherever the agent can read it, since podman's API skips lines while it follows a busy log.
func (podmanDialect) logFile(found *container.InspectResponse) string {
	if info, err := os.Lstat(found.LogPath); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(found.LogPath)
	if err != nil {
		return ""
	}
	file.Close()
	return found.LogPath
}

// missesOOM is true of podman 4.3 at least.
func (podmanDialect) missesOOM() bool { return true }

func (podmanDialect) alwaysPulls(*driverconfig.Container) bool { return false }

// pull uses libpod, which alone takes tls_verify, and resolves short names by registries.conf.
func (podmanDialect) pull(ctx context.Context, e *engine.Engine, c *driverconfig.Container, auth string, progress *pullProgress) error {
	query := url.Values{"reference": {c.Image}, "OS": {c.OS}, "Arch": {c.Arch}, "Variant": {c.Variant}}
	if c.Auth.SkipTLSVerify {
		query.Set("tlsVerify", "false")
	}
	stream, err := e.Send(ctx, engine.Request{Method: http.MethodPost, Path: libpod + "/images/pull", Query: query, Auth: auth})
	if err != nil {
		return err
	}
	defer stream.Close()
	return engine.ReadMessages(stream, progress.note)
}

func (f podmanDialect) attributes(ctx context.Context, e *engine.Engine) (map[string]string, error) {
	var info struct {
		Host struct {
			CgroupVersion string
			Security      struct{ Rootless bool }
			Pasta         struct{ Executable string }
		}
		Version struct{ Version string }
	}
	if err := e.Call(ctx, engine.Request{Method: http.MethodGet, Path: libpod + "/info"}, &info); err != nil {
		return nil, e.Simplify(err)
	}
	f.facts.byEngine.Store(e, hostFacts{rootless: info.Host.Security.Rootless, hasPasta: info.Host.Pasta.Executable != ""})
	return map[string]string{
		"version": info.Version.Version, "cgroupVersion": info.Host.CgroupVersion,
		"rootless": strconv.FormatBool(info.Host.Security.Rootless),
	}, nil
}

func (f podmanDialect) complete(ctx context.Context, s *spec) error {
	c := s.c
	if c.Swappiness != 0 {
		s.host.MemorySwappiness = &c.Swappiness
	}
	logs, options := cmp.Or(c.LogDriver, s.plugin.LogDriver), map[string]string{}
	if maps.Copy(options, s.plugin.LogOptions); logs != "journald" {
		// podman keeps one file, which it empties when that is full.
		logs, options["max-size"] = "k8s-file", strconv.FormatInt(10*s.engineLogBytes(), 10)
	}
	maps.Copy(options, c.LogOptions)
	s.host.LogConfig = container.LogConfig{Type: logs, Config: options}

	if err := f.chooseNetwork(ctx, s); err != nil {
		return err
	}
	if other, ok := strings.CutPrefix(c.IPCMode, "task:"); ok {
		s.host.IpcMode = container.IpcMode("container:" + other + "-" + s.task.ID.AllocID)
	}
	for _, device := range s.host.Devices {
		// A privileged container gets the host's devices by their own names, and no others.
		if c.Privileged && device.PathInContainer != device.PathOnHost {
			s.bind(device.PathOnHost, device.PathInContainer, "dev")
		}
	}
	if c.Init && c.InitPath != "" {
		if err := useInit(s); err != nil {
			return err
		}
	}
	for _, m := range s.host.Mounts {
		// podman joins a mount's fields with commas and parses them again, so a path could name another source.
		if strings.ContainsAny(m.Source+m.Target, ",\"\r\n") {
			return invalidf("podman cannot mount %q at %q: with a colon, a path may hold no comma, quote or line break", m.Source, m.Target)
		}
	}
	return nil
}

func (f podmanDialect) chooseNetwork(ctx context.Context, s *spec) error {
	c, own := s.c, s.request.NetworkingConfig
	switch other, ofTask := strings.CutPrefix(c.NetworkMode, "task:"); {
	case s.joinsGroup():
		network := s.task.Network
		s.host.NetworkMode = container.NetworkMode("ns:" + network.Path)
		s.config.Hostname = cmp.Or(c.Hostname, network.Hostname)
		if s.config.Hostname != "" && network.IP != "" {
			s.host.ExtraHosts = append(s.host.ExtraHosts, s.config.Hostname+":"+network.IP)
		}
	case ofTask:
		s.host.NetworkMode = container.NetworkMode("container:" + other + "-" + s.task.ID.AllocID)
	case own != nil && c.NetworkMode == "bridge":
		// To podman that is a mode, and the name of no network.
		own.EndpointsConfig["default"] = own.EndpointsConfig["bridge"]
		delete(own.EndpointsConfig, "bridge")
	case own == nil && c.NetworkMode == "": // only a bridge gives an address of the task's choice
		facts, err := f.facts.of(ctx, f, s.engine)
		if err != nil {
			return fmt.Errorf("failed to ask podman whether it is rootless: %w", err)
		}
		if facts.rootless && (facts.hasPasta || s.plugin.RootlessNetwork != "") {
			s.host.NetworkMode = container.NetworkMode(cmp.Or(s.plugin.RootlessNetwork, "pasta"))
		}
	}
	return nil
}

// useInit does what podman does for an init_path, which its Docker API has no field for.
func useInit(s *spec) error {
	const inside = "/run/podman-init"
	path, _, _ := s.judged().Locate(s.c.InitPath)
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("init_path: %w", err)
	}
	s.bind(path, inside, "ro")
	if own := s.image.Config; own != nil && len(s.config.Entrypoint) == 0 {
		s.config.Entrypoint, s.config.Cmd = own.Entrypoint, firstGiven(s.config.Cmd, own.Cmd)
	}
	s.host.Init, s.config.Entrypoint = nil, slices.Concat([]string{inside, "--"}, s.config.Entrypoint)
	return nil
}
