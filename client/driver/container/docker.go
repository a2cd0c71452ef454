package container

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/smallfile"
	"github.com/drover/drover/jobspec/driverconfig"
)

// Docker is the docker driver. It is a driver.NetworkOwner too.
type Docker struct{ Driver }

// NewDocker returns the docker driver, without calling the engine. The caller closes it.
func NewDocker(config Config) (*Docker, error) {
	p := &config.Plugin
	if certs := os.Getenv(client.EnvOverrideCertPath); p.Endpoint == "" && p.TLSCert+p.TLSKey+p.TLSCA == "" && certs != "" {
		p.TLSCA, p.TLSCert, p.TLSKey = filepath.Join(certs, "ca.pem"), filepath.Join(certs, "cert.pem"), filepath.Join(certs, "key.pem")
	}
	d := new(Docker)
	return d, d.open(dockerDialect{new(factCache)}, config)
}

type dockerDialect struct{ facts *factCache }

func (dockerDialect) name() string { return driverconfig.DockerName }

func (dockerDialect) decode(config map[string]any) (*driverconfig.Container, error) {
	return driverconfig.DecodeDocker(config)
}

func (dockerDialect) defaultEndpoint() string {
	// The library takes no other kind, and that must not keep an agent from starting.
	if host := os.Getenv(client.EnvOverrideHost); strings.HasPrefix(host, "unix://") || strings.HasPrefix(host, "tcp://") {
		return host
	}
	return client.DefaultDockerHost
}

func (dockerDialect) logsPath() (string, bool) { return "", false }

func (dockerDialect) logFile(*container.InspectResponse) string { return "" }

func (dockerDialect) missesOOM() bool { return false }

func (dockerDialect) alwaysPulls(c *driverconfig.Container) bool {
	named, err := reference.ParseNormalizedNamed(c.Image)
	if _, pinned := named.(reference.Digested); err != nil || pinned || strings.HasPrefix(c.Image, "sha256:") {
		return false
	}
	tagged, ok := named.(reference.Tagged)
	return !ok || tagged.Tag() == "latest"
}

func (dockerDialect) pull(ctx context.Context, e *engine.Engine, c *driverconfig.Container, auth string, progress *pullProgress) error {
	stream, err := e.ImagePull(ctx, c.Image, client.ImagePullOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer stream.Close()
	return engine.ReadMessages(stream, progress.note)
}

func (f dockerDialect) attributes(ctx context.Context, e *engine.Engine) (map[string]string, error) {
	found, err := e.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, e.Simplify(err)
	}
	f.facts.byEngine.Store(e, hostFacts{cgroupsV2: found.Info.CgroupVersion == "2"})
	attributes := map[string]string{
		"version": found.Info.ServerVersion, "os_type": found.Info.OSType,
		"runtimes": strings.Join(slices.Sorted(maps.Keys(found.Info.Runtimes)), ","),
	}
	if bridge, err := e.NetworkInspect(ctx, "bridge", client.NetworkInspectOptions{}); err == nil {
		if ranges := bridge.Network.IPAM.Config; len(ranges) > 0 && ranges[0].Gateway.IsValid() {
			attributes["bridge_ip"] = ranges[0].Gateway.String()
		}
	}
	return attributes, nil
}

func (f dockerDialect) complete(ctx context.Context, s *spec) error {
	// Cgroups v1 may not count swap, and then only this keeps a task out of it. V2 has no such setting, and Docker warns of it.
	if facts, err := f.facts.of(ctx, f, s.engine); err != nil || !facts.cgroupsV2 {
		s.host.MemorySwappiness = new(int64)
	}
	s.host.LogConfig = container.LogConfig{Type: cmp.Or(s.c.LogDriver, "json-file"), Config: s.c.LogOptions}
	if s.c.LogDriver == "" && len(s.c.LogOptions) == 0 {
		s.host.LogConfig = container.LogConfig{Type: cmp.Or(s.plugin.LogDriver, "json-file"), Config: s.plugin.LogOptions}
	}
	if logs := &s.host.LogConfig; logs.Type == "json-file" && len(logs.Config) == 0 {
		logs.Config = map[string]string{"max-file": "3", "max-size": strconv.FormatInt(s.engineLogBytes(), 10)}
	}
	for i, option := range s.host.SecurityOpt {
		if file, ok := strings.CutPrefix(strings.Replace(option, "seccomp:", "seccomp=", 1), "seccomp="); ok && file != "unconfined" && file != "builtin" {
			profile, err := readProfile(s, file)
			if err != nil {
				return fmt.Errorf("security_opt: the seccomp profile %s: %w", file, err)
			}
			s.host.SecurityOpt[i] = "seccomp=" + profile
		}
	}
	mode := s.host.NetworkMode
	s.address.Advertise = mode != "" && mode.IsUserDefined()
	if s.joinsGroup() {
		if s.task.Network.Holder == "" {
			return invalidf("docker cannot join a network namespace that it did not make")
		}
		s.host.NetworkMode = container.NetworkMode("container:" + s.task.Network.Holder)
	}
	if s.host.NetworkMode.IsContainer() {
		return s.writeNameFiles()
	}
	return nil
}

// readProfile returns the text of a seccomp profile, which is what Docker's API takes.
func readProfile(s *spec, name string) (string, error) {
	file, err := s.openFile(name, true)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var compact bytes.Buffer
	text, err := smallfile.Read(file)
	if err == nil && json.Compact(&compact, text) != nil {
		return "", errors.New("it is not JSON")
	}
	return compact.String(), err
}
