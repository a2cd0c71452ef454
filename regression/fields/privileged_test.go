package fields

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// These need other users, mounts or network namespaces.
func TestPrivilegedFields(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	for _, program := range []string{"busybox", "/usr/lib/cni/bridge"} {
		harness.RequireProgram(t, program)
	}
	w := &world{Cluster: harness.New(t, harness.Layout{Combined: 1, Config: roomy})}
	agent := w.Server()
	agent.AddConfig(w.hostVolumes(t, "one", "two", "one[0]"))
	agent.AddConfig(w.spyNetwork(t))
	agent.Start()
	w.AwaitReady()
	w.names = serveArtifacts(t)
	w.prove(t, privilegedProofs)
}

var privilegedProofs = []proof{
	{field: "Task.Driver", driver: "«exec¦raw_exec»", script: "echo $NOMAD_TASK_DIR", see: logged, want: "«¦/.*/main»/local"},
	{field: "Task.User", task: `«user = "nobody"¦»`, script: "id -un", see: printed, want: "«nobody¦root»"},
	{field: "Template.Uid", task: template(`data = "text"`, "«uid = 1234¦»"), script: "stat -c %u local/file", see: printed, want: "«1234¦0»"},
	{field: "Template.Gid", task: template(`data = "text"`, "«gid = 1234¦»"), script: "stat -c %g local/file", see: printed, want: "«1234¦0»"},
	{field: "TaskArtifact.Chown", task: "user = \"nobody\"\n" + artifact("«chown = true¦»"), script: "stat -c %U local/one", see: printed, want: "«nobody¦root»"},
	{field: "Resources.SecretsMB", task: block("resources", "«secrets = 3¦»"), script: "df -m --output=size secrets | tail -1", see: printed, want: "«3¦1»"},

	{field: "NetworkResource.Mode", group: block("network", `«mode = "none"¦»`), script: "[ $(readlink /proc/self/ns/net) = $(readlink /proc/$PPID/ns/net) ] && echo shared || echo own", see: printed, want: "«own¦shared»"},
	{field: "CNIConfig.Args", group: block("network", spyMode, block("cni", `args = { WHO = "@ID-«one¦two»" }`)), see: toldToCNI, want: "«one¦two»"},
	{field: "Service.AddressMode", group: spyPort + service(`port = "http"`, `«address_mode = "alloc"¦»`), see: listed("Address"), want: `"«172.27.0.\d+¦127.0.0.1»"`},
	{field: "ServiceCheck.AddressMode", kind: "service", group: quickUpdate() + spyPort + service(tcpCheck(`«address_mode = "alloc"¦»`)), script: "exec busybox httpd -f -p 80", see: deployment, want: "«successful¦running»"},
	{field: "DNSConfig.Servers", driver: "exec", group: dns(`servers = ["192.0.2.«1¦2»"]`), script: "grep ^nameserver /etc/resolv.conf", see: logged, want: "nameserver 192.0.2.«1¦2»"},
	{field: "DNSConfig.Searches", driver: "exec", group: dns(`searches = ["«one¦two».test"]`), script: "grep ^search /etc/resolv.conf", see: logged, want: "search «one¦two».test"},
	{field: "DNSConfig.Options", driver: "exec", group: dns(`options = ["ndots:«3¦4»"]`), script: "grep ^options /etc/resolv.conf", see: logged, want: "options ndots:«3¦4»"},

	{field: "VolumeRequest.Source", driver: "exec", group: block(`volume "v"`, `type = "host"`, `source = "«one¦two»"`), task: mount(), script: "cat /data/name", see: logged, want: "«one¦two»"},
	{field: "VolumeRequest.PerAlloc", driver: "exec", group: volume("«per_alloc = true¦»"), task: mount(), script: "cat /data/name", see: logged, want: `one«\[0\]¦»`},
	{field: "VolumeRequest.ReadOnly", driver: "exec", group: volume("«read_only = true¦»"), task: mount(), script: triesToWrite, see: logged, want: "«refused¦written»"},
	{field: "VolumeMount.ReadOnly", driver: "exec", group: volume(), task: mount("«read_only = true¦»"), script: triesToWrite, see: logged, want: "«refused¦written»"},
	{field: "VolumeMount.Volume", driver: "exec", group: volume() + block(`volume "w"`, `type = "host"`, `source = "two"`),
		task: block("volume_mount", `volume = "«v¦w»"`, `destination = "/data"`), script: "cat /data/name", see: logged, want: "«one¦two»"},
	{field: "VolumeMount.Destination", driver: "exec", group: volume(), task: block("volume_mount", `volume = "v"`, `destination = "/data/«here¦there»"`), script: "ls /data/*/name", see: logged, want: "/data/«here¦there»/name"},
}

const (
	spyMode      = `mode = "cni/spy"`
	triesToWrite = "touch /data/@ID && echo written || echo refused"
)

var spyPort = block("network", spyMode, `port "http" { to = 80 }`)

func dns(line string) string { return block("network", block("dns", line)) }

func volume(lines ...string) string {
	return block(`volume "v"`, append(lines, `type = "host"`, `source = "one"`)...)
}

func mount(lines ...string) string {
	return block("volume_mount", append(lines, `volume = "v"`, `destination = "/data"`)...)
}

// hostVolumes returns a client's config for volumes that each hold their name, in the file "name".
func (w *world) hostVolumes(t *testing.T, names ...string) (config string) {
	for i, name := range names {
		dir := filepath.Dir(w.File(fmt.Sprintf("volume%d/name", i), name))
		must.NoError(t, os.Chmod(dir, 0o777))
		config += block(fmt.Sprintf("host_volume %q", name), fmt.Sprintf("path = %q", dir))
	}
	return block("client", config)
}

// spyNetwork returns a client's config for the CNI network "spy", which maps no ports and notes its arguments.
func (w *world) spyNetwork(t *testing.T) string {
	plugin := w.File("cni/spy", "#!/bin/sh\necho \"$CNI_ARGS;\" >> \"$0.log\"\nexec /usr/lib/cni/bridge\n")
	must.NoError(t, os.Chmod(plugin, 0o755))
	w.File("cni/spy.conflist", `{"cniVersion": "1.0.0", "name": "spy", "plugins": [{"type": "spy", "bridge": "spy0", "isGateway": true,
		"ipam": {"type": "host-local", "subnet": "172.27.0.0/24", "dataDir": "/run/cni"}}]}`)
	return fmt.Sprintf("client {\ncni_config_dir = %q\ncni_path = \"/usr/lib/cni:%[1]s\"\n}", filepath.Dir(plugin))
}

func toldToCNI(r *run) string {
	calls, _ := os.ReadFile(filepath.Join(r.Dir, "cni/spy.log"))
	_, value, _ := strings.Cut(string(calls), "WHO="+r.id+"-")
	value, _, _ = strings.Cut(value, ";")
	return value
}
