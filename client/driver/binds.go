package driver

import "github.com/drover/drover/jobspec/driverconfig"

var containerDecoders = map[string]func(map[string]any) (*driverconfig.Container, error){
	driverconfig.DockerName: driverconfig.DecodeDocker,
	driverconfig.PodmanName: driverconfig.DecodePodman,
}

// Binds reports whether the config of the named driver can ask for bind mounts.
func Binds(name string) bool { return containerDecoders[name] != nil }

// BindSources lists what an interpolated config mounts. A relative path starts at
// the task's directory. A config that the driver would refuse mounts nothing.
func BindSources(name string, config map[string]any) (sources []string) {
	if !Binds(name) {
		return nil
	}
	container, err := containerDecoders[name](config)
	if err != nil {
		return nil
	}
	for _, volume := range container.Volumes {
		sources = append(sources, volume.Source)
	}
	for _, mount := range container.Mounts {
		if mount.Type == "bind" {
			sources = append(sources, mount.Source)
		}
	}
	return sources
}
