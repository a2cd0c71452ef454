package driverconfig

import (
	"encoding/json"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func withImage(t *testing.T, keys string) map[string]any {
	config := map[string]any{"image": "redis:7"}
	must.NoError(t, json.Unmarshal([]byte("{"+keys+"}"), &config))
	return config
}

func TestContainerMistakesAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{DockerName, `"image": null`, `"image" is required`},
		{DockerName, `"image": "Redis 7"`, `"image" must name an image`},
		{DockerName, `"privilegd": true`, `did you mean "privileged"?`},
		{DockerName, `"args": "${x}"`, `"args" must be a list`},
		{DockerName, `"volumes": ["/data"]`, `not "/data"`},
		{DockerName, `"mount": [{"type": "bind", "target": "/x"}]`, `"mount" "source" is required`},
		{DockerName, `"mounts": [{"target": "/x", "bind_options": [{"propagate": "rshared"}]}]`, `"propagate" is not a known key`},
		{DockerName, `"ulimit": [{"nofile": "many"}]`, `"ulimit" "nofile" must be`},
		{DockerName, `"port_map": [{"http": 70000}]`, `"port_map" "http" must be`},
		{DockerName, `"extra_hosts": ["a\nb:127.0.0.1"]`, `"extra_hosts"`},
		{DockerName, `"isolation": "hyperv"`, `"isolation" is not supported`},
		{PodmanName, `"image": "dir:/images/a"`, `the transport "dir"`},
		{PodmanName, `"static_ips": ["10.0.0.1", "10.0.0.2"]`, `"static_ips" is supported with one`},
		{PodmanName, `"logging": [{"driver": "syslog"}]`, `"driver" must be one of`},
	} {
		test.ErrorContains(t, Check(c[0], withImage(t, c[1])), c[2])
	}
}

func TestContainerReferencesAreJudgedLater(t *testing.T) {
	config := withImage(t, `"image": "${meta.image}", "privileged": "${meta.on}", "volumes": ["${meta.volume}"],
		"dns_servers": ["${attr.unique.network.ip-address}"], "port_map": [{"http": "${NOMAD_PORT_http}"}],
		"mount": [{"type": "${meta.type}", "target": "/x"}]`)
	must.NoError(t, Check(DockerName, config))
	_, err := DecodeDocker(config)
	for key := range config {
		must.ErrorContains(t, err, `"`+key+`"`)
	}
}

func TestContainerFormsAreRead(t *testing.T) {
	c, err := DecodeDocker(withImage(t, `"labels": [{"a": 1}, {"b": true}], "sysctl": {"c": "d"}, "load": "x.tar",
		"mount": [{"target": "/t", "type": "tmpfs", "tmpfs_options": [{"size": 1000}]}], "mounts": [{"target": "/v", "source": "v"}]`))
	must.NoError(t, err)
	must.Eq(t, map[string]string{"a": "1", "b": "true"}, c.Labels)
	must.Eq(t, "d local/x.tar", c.Sysctl["c"]+" "+c.Archive)
	must.Eq(t, []Mount{{Type: "tmpfs", Target: "/t", Size: 1000}, {Type: "volume", Source: "v", Target: "/v"}}, c.Mounts)

	c, err = DecodePodman(withImage(t, `"image": "docker://redis:7", "entrypoint": "/init", "shm_size": "1m",
		"devices": ["/dev/a", "/dev/b:r", "/dev/c:/dev/d:rw"], "selinux_opts": ["disable"], "apparmor_profile": "p"`))
	must.NoError(t, err)
	must.Eq(t, "redis:7", c.Image)
	must.Eq(t, []string{"/init"}, c.Entrypoint)
	must.Eq(t, 1<<20, c.ShmSize)
	must.Eq(t, []Device{{"/dev/a", "/dev/a", ""}, {"/dev/b", "/dev/b", "r"}, {"/dev/c", "/dev/d", "rw"}}, c.Devices)
	must.Eq(t, []string{"label=disable", "apparmor=p"}, c.SecurityOpt)
}
