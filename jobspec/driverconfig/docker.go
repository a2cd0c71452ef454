package driverconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// DockerName is the driver field of a task that Docker runs.
const DockerName = "docker"

// DecodeDocker decodes an interpolated config. The error names every key that
// is unknown, missing or wrong.
func DecodeDocker(config map[string]any) (*Container, error) { return decodeDocker(config, false) }

func decodeDocker(config map[string]any, uninterpolated bool) (*Container, error) {
	c := &Container{}
	var archive, logType string
	err := decodeContainer(DockerName, config, uninterpolated, c.dockerKeys(&archive, &logType))
	// An entry may be empty on some nodes, such as one from their metadata.
	c.DNSServers = slices.DeleteFunc(c.DNSServers, func(ip netip.Addr) bool { return !ip.IsValid() })
	if c.LogDriver = cmp.Or(logType, c.LogDriver); archive != "" {
		c.Archive = path.Join("local", archive)
	}
	return c, err
}

func (c *Container) dockerKeys(archive, logType *string) fields {
	return c.keysWith(fields{
		"advertise_ipv6_address": boolField(&c.AdvertiseIPv6),
		"auth": blockField(fields{
			"username":       textField(&c.Auth.Username),
			"password":       textField(&c.Auth.Password),
			"server_address": textField(&c.Auth.ServerAddress),
			"email":          textField(new(string)), // no registry reads it
		}),
		"cgroupns": choiceField(&c.CgroupMode, "host", "private"),
		// Unused: a container of the same name is adopted or replaced, so creation is never retried.
		"container_exists_attempts": countField(new(int64)),
		"cpuset_cpus":               textField(&c.CPUSet),
		"devices":                   eachBlock(new(Device).keys(), c.addDevice),
		"dns_options":               textsField(&c.DNSOptions),
		"dns_search_domains":        textsField(&c.DNSSearch),
		"dns_servers":               listField(&c.DNSServers, parseOptionalIP),
		"entrypoint":                textsField(&c.Entrypoint),
		"group_add":                 textsField(&c.GroupAdd),
		"healthchecks":              blockField(fields{"disable": boolField(&c.NoHealthchecks)}),
		"image": parsedField(&c.Image, func(text string) (string, error) {
			return parseImage(strings.TrimPrefix(text, "https://"))
		}),
		"interactive": boolField(&c.Interactive),
		"isolation":   parsedField(new(string), refuseIsolation),
		"load":        textField(archive),
		"logging": blockField(fields{
			"type": textField(logType), "driver": textField(&c.LogDriver), "config": textMapField(&c.LogOptions),
		}),
		"mac_address":       parsedField(&c.MAC, parseMAC),
		"memory_hard_limit": countField(&c.MemoryHardLimitMB),
		"mount":             eachBlock(new(Mount).keys(), c.addMount),
		"mounts":            eachBlock(new(Mount).keys(), c.addMount),
		"network_aliases":   textsField(&c.Aliases),
		"pid_mode":          textField(&c.PIDMode),
		"runtime":           textField(&c.Runtime),
		"storage_opt":       textMapField(&c.StorageOpt),
		"userns_mode":       textField(&c.UsernsMode),
		"uts_mode":          textField(&c.UTSMode),
		"volume_driver":     textField(&c.VolumeDriver),
		"work_dir":          textField(&c.WorkDir),
	})
}

func refuseIsolation(text string) (string, error) {
	if text != "" && text != "default" {
		return "", errors.New("is not supported: it is for Windows")
	}
	return "", nil
}

func (d *Device) keys() fields {
	return fields{
		"host_path":          textField(&d.HostPath),
		"container_path":     textField(&d.ContainerPath),
		"cgroup_permissions": parsedField(&d.Permissions, parsePermissions),
	}
}

func (c *Container) addDevice(block map[string]any, uninterpolated bool) error {
	var d Device
	err := d.keys().read(block, uninterpolated)
	c.Devices = append(c.Devices, d)
	return errors.Join(requireKey(block, "host_path"), err)
}

func (m *Mount) keys() fields {
	return fields{
		"type":     choiceField(&m.Type, "volume", "bind", "tmpfs"),
		"source":   textField(&m.Source),
		"target":   textField(&m.Target),
		"readonly": boolField(&m.ReadOnly),
		"bind_options": blockField(fields{
			"propagation": choiceField(&m.Propagation, "private", "rprivate", "shared", "rshared", "slave", "rslave"),
		}),
		"tmpfs_options": blockField(fields{"size": parsedField(&m.Size, parseSize), "mode": countField(&m.Mode)}),
		"volume_options": blockField(fields{
			"no_copy":       boolField(&m.NoCopy),
			"labels":        textMapField(&m.Labels),
			"driver_config": blockField(fields{"name": textField(&m.Driver), "options": textMapField(&m.DriverOptions)}),
		}),
	}
}

func (c *Container) addMount(block map[string]any, uninterpolated bool) error {
	var m Mount
	err := m.keys().read(block, uninterpolated)
	switch m.Type = cmp.Or(m.Type, "volume"); {
	case m.Type == "bind":
		err = errors.Join(err, requireKey(block, "source"))
	case m.Type == "tmpfs" && m.Source != "":
		err = errors.Join(err, fmt.Errorf(`"source" %q means nothing for a tmpfs`, m.Source))
	}
	c.Mounts = append(c.Mounts, m)
	return errors.Join(requireKey(block, "target"), err)
}
