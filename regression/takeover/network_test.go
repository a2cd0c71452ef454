//go:build regression

package takeover

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// namespaceOf names the network namespace that an allocation's web server runs in, or is empty.
func namespaceOf(allocID string) (pid int, namespace string) {
	for _, p := range harness.Processes() {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		if parent, _ := harness.FindProcess(p.Parent); slices.Contains(p.Args, "httpd") && !slices.Contains(parent.Args, "httpd") && strings.Contains(string(env), allocID) {
			namespace, _ = os.Readlink(fmt.Sprintf("/proc/%d/ns/net", p.PID))
			return p.PID, namespace
		}
	}
	return 0, ""
}

func TestNetworksAreAdoptedAndReleased(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	harness.RequireProgram(t, "iptables")
	lists := t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(lists, "own.conflist"), []byte(`{"cniVersion":"0.4.0","name":"own","plugins":[
		{"type":"bridge","bridge":"adopted1","isGateway":true,"ipMasq":true,"ipam":{"type":"host-local","subnet":"172.29.81.0/24","routes":[{"dst":"0.0.0.0/0"}]}},
		{"type":"portmap","snat":true,"capabilities":{"portMappings":true}}]}`), 0o644))
	c := startUpstream(t, harness.Layout{Combined: 1, ClientConfig: busyboxChroot + fmt.Sprintf(`client {
  cni_path              = "/usr/lib/cni:/opt/cni/bin"
  cni_config_dir        = %q
  bridge_network_name   = "adopted0"
  bridge_network_subnet = "172.29.80.0/24"
}`, lists)})

	const serve = "echo hello > local/index.html; exec /bin/busybox httpd -f -p 8080 -h local"
	type web struct {
		*api.Allocation
		pid       int
		namespace string
	}
	find := func(job string) (w web) {
		id := c.AwaitAllocs(1, job, "running")[0].ID
		c.Await("the web server of "+job, func() bool {
			w.pid, w.namespace = namespaceOf(id)
			w.Allocation, _, _ = c.API().Allocations().Info(id, nil)
			return w.namespace != "" && w.Allocation != nil && (job == "none" || fetchPage(w.AllocatedResources.Shared.Ports[0].Value) == nil)
		})
		return w
	}
	run := func(job, mode, task string) web {
		port := `port "http" { to = 8080 }`
		if mode == "none" {
			port = ""
		}
		c.Submit(groupJob(job, "service", fmt.Sprintf("network {\nmode = %q\n%s\n}", mode, port), taskBlock("main", task, `kill_signal = "SIGKILL"`)))
		return find(job)
	}
	webs := map[string]web{
		"bridge": run("bridge", "bridge", jailedTask(serve)),
		"own":    run("own", "cni/own", harness.ShellTask(serve)),
	}
	// 1.11.3 fails every allocation in this mode, with "network already configured but not found in state".
	if release, _ := harness.Version(t.Context(), c.upstream); release != "1.11.3" {
		webs["none"] = run("none", "none", harness.ShellTask(serve))
	}
	c.Submit(groupJob("waiting", "service", "network { mode = \"bridge\" }", c.probeTask(harness.Probe{Name: "waiting-main"},
		"template {\ndestination = \"local/file\"\ndata = \"{{ with nomadVar `nomad/jobs/waiting` }}{{ .a }}{{ end }}\"\n}")))
	c.awaitTaskEvent(c.AwaitAllocs(1, "waiting", "pending")[0].ID, "main", api.TaskSetup)

	finish := keepFetching(t, []int{webs["bridge"].AllocatedResources.Shared.Ports[0].Value, webs["own"].AllocatedResources.Shared.Ports[0].Value})
	c.takeOverAll()
	c.awaitAdopted(c.Server(), 1)
	fresh := run("fresh", "bridge", harness.ShellTask(serve))
	c.MustRun("var", "put", "nomad/jobs/waiting", "a=1")
	c.AwaitEvent("waiting-main", harness.Started)
	waiting, _, err := c.API().Allocations().Info(c.AwaitAllocs(1, "waiting", "running")[0].ID, nil)
	must.NoError(t, err)
	test.NoError(t, finish())
	addresses := []string{fresh.NetworkStatus.Address, waiting.NetworkStatus.Address, webs["bridge"].NetworkStatus.Address}
	test.Len(t, 3, slices.Compact(slices.Sorted(slices.Values(addresses))), test.Sprint(addresses))

	for job, before := range webs {
		test.Eq(t, before.pid, find(job).pid)
		c.MustRun("alloc", "restart", before.ID)
		after := find(job)
		test.NotEq(t, before.pid, after.pid)
		test.Eq(t, before.namespace, after.namespace)
		if job != "none" {
			test.Eq(t, before.NetworkStatus.Address, after.NetworkStatus.Address)
		}
	}
	c.collectAll(c.Server())
	harness.AwaitNoTraces(t, "-s 172.29.80.", "-s 172.29.81.", "--to-destination 172.29.8")
	leases, err := filepath.Glob("/var/run/cni/nomad/172.29.80.*")
	must.NoError(t, err)
	test.SliceEmpty(t, leases)
}
