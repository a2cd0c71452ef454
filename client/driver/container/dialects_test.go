package container

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/model"
	"github.com/drover/drover/regression/harness"
)

// describeOn works out the request for a task on a node without a plugin block, whose engine has said that much of itself.
func describeOn(t *testing.T, name string, facts hostFacts, given *driver.Task, more keys, edit func(*plugin.Config)) (*spec, error) {
	e, err := engine.New("unix://"+filepath.Join(t.TempDir(), "absent"), "", "", "")
	must.NoError(t, err)
	defer e.Close()
	cache := new(factCache)
	cache.byEngine.Store(e, facts)
	f, settings := dialect(dockerDialect{cache}), plugin.Docker()
	if name == "podman" {
		f, settings = podmanDialect{cache}, plugin.PodmanWithoutBlock()
	}
	if edit != nil {
		edit(&settings)
	}
	config := shell("true")
	maps.Copy(config, more)
	s := &spec{task: given, plugin: &settings, engine: e, owner: &task{dir: t.TempDir()}}
	s.c, err = f.decode(config)
	must.NoError(t, err)
	if err := s.checkAllowed(); err != nil {
		return nil, err
	}
	return s, s.build(t.Context(), f, nil)
}

func TestGroupsNetworkWinsOnlyUnderPodman(t *testing.T) {
	task := drivertest.NewTask(t)
	task.Network = &driver.Network{Path: "/run/netns/a", Holder: "h"}
	task.Ports = []model.Port{{Label: "http", Value: 2001}}
	for _, mode := range []string{"host", "bridge", "slirp4netns", "task:other", "container:other"} {
		s, err := describeOn(t, "podman", hostFacts{}, task, keys{"network_mode": mode, "ports": []string{"http"}}, nil)
		must.NoError(t, err)
		test.Eq(t, "ns:/run/netns/a", s.host.NetworkMode)
		test.MapEmpty(t, s.host.PortBindings)
	}
	s, err := describeOn(t, "docker", hostFacts{}, task, keys{"network_mode": "host"}, nil)
	must.NoError(t, err)
	must.Eq(t, "host", s.host.NetworkMode)
}

func TestNetworkOfRootlessTasks(t *testing.T) {
	task, modern := drivertest.NewTask(t), hostFacts{rootless: true, hasPasta: true}
	for _, c := range []struct {
		facts         hostFacts
		config        keys
		setting, want string
	}{
		{modern, nil, "", "pasta"},
		{modern, nil, "slirp4netns", "slirp4netns"},
		{modern, keys{"network_mode": "host"}, "slirp4netns", "host"},
		{modern, keys{"ipv4_address": "10.88.0.9"}, "", ""},
		{hostFacts{rootless: true}, nil, "", ""},
		{hostFacts{hasPasta: true}, nil, "pasta", ""},
	} {
		s, err := describeOn(t, "podman", c.facts, task, c.config, func(p *plugin.Config) { p.RootlessNetwork = c.setting })
		must.NoError(t, err)
		test.Eq(t, c.want, string(s.host.NetworkMode), test.Sprint(c))
	}
}

func TestSwappinessIsLeftOutOnCgroupsV2(t *testing.T) {
	for _, v2 := range []bool{false, true} {
		s, err := describeOn(t, "docker", hostFacts{cgroupsV2: v2}, drivertest.NewTask(t), nil, nil)
		must.NoError(t, err)
		test.Eq(t, v2, s.host.MemorySwappiness == nil)
	}
}

func TestEmptyDNSServersAreSkipped(t *testing.T) {
	task, servers := drivertest.NewTask(t), []string{"", "192.0.2.53"}
	s, err := describeOn(t, "docker", hostFacts{}, task, keys{"dns_servers": servers}, nil)
	must.NoError(t, err)
	must.Eq(t, "[192.0.2.53]", fmt.Sprint(s.host.DNS))
	s, err = describeOn(t, "podman", hostFacts{}, task, nil, func(p *plugin.Config) { p.DNSServers = servers })
	must.NoError(t, err)
	must.Eq(t, "[192.0.2.53]", fmt.Sprint(s.host.DNS))
}

func podmanForms(t *testing.T, engine *harness.Engine) {
	archive := harness.ImageArchive(t, "localhost/downloaded:1", harness.ImageConfig{"WorkingDir": "/etc"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/image.tar" {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(archive)
	}))
	defer server.Close()
	_, err := newRig(t, engine, nil).prepare("true", keys{"image": "oci-archive:" + server.URL + "/missing?token=hunter2"})
	must.ErrorContains(t, err, "/missing: the server answered 404")

	bridge, err := engine.Client.NetworkInspect(engine.Context(), "podman", client.NetworkInspectOptions{})
	must.NoError(t, err)
	address := bridge.Network.IPAM.Config[0].Subnet.Addr().As4()
	address[3] = 77
	ip := netip.AddrFrom4(address).String()
	r := newRig(t, engine, nil)
	drivertest.OpenDir(t, filepath.Join(r.task.Dir, "local"), "files")
	output, _ := r.run("pwd; cat /in/name /sys/class/net/eth0/address; touch /in/a 2>/dev/null || echo read-only; ip -4 -o address show eth0", keys{
		"image": "oci-archive:" + server.URL + "/image.tar", "volumes": []string{"local/files:/in:ro:rprivate"},
		"network_mode": "bridge", "ipv4_address": ip, "static_mac": "02:00:00:00:00:43",
	})
	must.StrHasPrefix(t, "/etc files 02:00:00:00:00:43 read-only", strings.Join(strings.Fields(output), " "))
	must.StrContains(t, output, "inet "+ip+"/")
}
