package around

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// bridged gives a test a bridge and a subnet of its own.
func bridged(t *testing.T, n int) string {
	harness.RequireRoot(t)
	for _, program := range []string{"busybox", "iptables", "ip", "/usr/lib/cni/bridge"} {
		harness.RequireProgram(t, program)
	}
	return fmt.Sprintf("client {\nbridge_network_name = \"test%d\"\nbridge_network_subnet = \"172.26.%[1]d.0/24\"\n}\n", n)
}

// serve is a script that answers on port 80 with its allocation's ID.
const serve = `mkdir -p local/www; echo $NOMAD_ALLOC_ID > local/www/index.html; trap exit INT TERM; busybox httpd -f -p 80 -h local/www & wait`

func page(port int) string {
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/", port))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body))
}

func mapped(mode string, port int, more string) string {
	return fmt.Sprintf("network {\nmode = %q\nport \"http\" {\nstatic = %d\nto = 80\n}\n%s\n}\n", mode, port, more)
}

func running(t *testing.T, c *harness.Cluster, job string) *api.Allocation {
	alloc, _, err := c.API().Allocations().Info(c.AwaitAllocs(1, job, "running")[0].ID, nil)
	must.NoError(t, err)
	return alloc
}

func mustBeGone(t *testing.T, alloc *api.Allocation, port int) {
	t.Helper()
	must.Eq(t, "", page(port))
	must.SliceEmpty(t, harness.Traces(alloc.ID, alloc.NetworkStatus.Address+"/32", alloc.NetworkStatus.Address+":80"))
	must.FileNotExists(t, "/run/cni/nomad/"+alloc.NetworkStatus.Address)
}

func TestBridgeIsSharedMappedAndRemoved(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1, Config: bridged(t, 1)})
	ports := []int{harness.Port(), harness.Port()}
	peer := "task \"peer\" {\nlifecycle { hook = \"poststart\" }\n" +
		harness.ShellTask(`until busybox wget -qO- 127.0.0.1:$NOMAD_PORT_http; do sleep .1; done; echo $NOMAD_ALLOC_ADDR_http`) + "}"
	for i, port := range ports {
		c.Submit(harness.OneTask(fmt.Sprint("web", i), "service", mapped("bridge", port, "")+peer, harness.ShellTask(serve)))
	}
	allocs := []*api.Allocation{running(t, c, "web0"), running(t, c, "web1")}
	for i, alloc := range allocs {
		must.StrHasPrefix(t, "172.26.1.", alloc.NetworkStatus.Address)
		c.Await("the mapped port", func() bool { return page(ports[i]) == alloc.ID })
		c.Await("the other task's output", func() bool {
			return c.Run("alloc", "logs", alloc.ID, "peer").Stdout == alloc.ID+"\n"+alloc.NetworkStatus.Address+":80\n"
		})
	}
	must.SliceNotEmpty(t, harness.Traces(allocs[0].ID))

	c.Server().Restart()
	c.AwaitReady()
	c.MustRun("alloc", "restart", allocs[0].ID, "main")
	c.Await("the same network after both restarts", func() bool { return page(ports[0]) == allocs[0].ID })
	must.Eq(t, allocs[0].NetworkStatus, running(t, c, "web0").NetworkStatus)

	c.MustRun("job", "stop", "web0")
	mustBeGone(t, allocs[0], ports[0])
	must.Eq(t, allocs[1].ID, page(ports[1]))
	c.MustRun("job", "stop", "web1")
	mustBeGone(t, allocs[1], ports[1])
}

func TestNetworkIsMadeAnewAfterAReboot(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1, Config: bridged(t, 2)})
	port := harness.Port()
	job := harness.OneTask("web", "service", mapped("bridge", port, ""), "restart {\nattempts = 1\ndelay = \"10ms\"\n}\n"+harness.ShellTask(serve))
	c.Submit(job)
	alloc := running(t, c, "web")
	c.Await("the mapped port", func() bool { return page(port) == alloc.ID })

	c.Server().PowerOff()
	shell := func(script string) {
		printed, err := exec.Command("sh", "-c", script).CombinedOutput()
		must.NoError(t, err, must.Sprint(string(printed)))
	}
	shell("ip netns delete " + alloc.ID)
	// A reboot empties the firewall too, and without the namespace the plugin cannot find this rule.
	shell(`iptables -w -t nat -S | grep -F "` + alloc.ID + `" | grep -v dnat | sed 's/^-A/iptables -w -t nat -D/' | sh -e`)
	c.Server().Start()
	c.Await("the mapped port again", func() bool { return page(port) == alloc.ID })
	alloc = running(t, c, "web")
	c.MustRun("job", "stop", "web")
	mustBeGone(t, alloc, port)
}

func TestNamedNetworksAndNone(t *testing.T) {
	t.Parallel()
	config := bridged(t, 3)
	dir := t.TempDir()
	write := func(name, text string, mode os.FileMode) {
		must.NoError(t, os.WriteFile(dir+"/"+name, []byte(text), mode))
	}
	write("spy", "#!/bin/sh\necho \"$CNI_COMMAND $CNI_ARGS\" >> "+dir+"/calls\nexec /usr/lib/cni/tuning\n", 0o755)
	write("blue.conflist", "\uFEFF"+`{"cniVersion":"1.0.0","name":"blue","plugins":[
		{"type":"bridge","bridge":"blue0","isGateway":true,"ipam":{"type":"host-local","subnet":"172.27.0.0/24","dataDir":"/run/cni"}},
		{"type":"portmap","capabilities":{"portMappings":true}}, {"type":"spy"}]}`, 0o644)
	write("broken.conf", `{"cniVersion":"1.0.0","name":"broken","type":"absent"}`, 0o644)
	c := harness.Start(t, harness.Layout{Dev: true, Config: config + fmt.Sprintf("client {\ncni_config_dir = %q\ncni_path = \"/usr/lib/cni:%[1]s\"\n}", dir)})

	port := harness.Port()
	c.Submit(harness.OneTask("blue", "service", mapped("cni/blue", port, `cni { args = { WHO = "${NOMAD_JOB_NAME}" } }`), harness.ShellTask(serve)))
	alloc := running(t, c, "blue")
	must.StrHasPrefix(t, "172.27.0.", alloc.NetworkStatus.Address)
	c.Await("the mapped port", func() bool { return page(port) == alloc.ID })
	c.MustRun("job", "stop", "blue")
	mustBeGone(t, alloc, port)
	calls, err := os.ReadFile(dir + "/calls")
	must.NoError(t, err)
	must.Eq(t, 2, strings.Count(string(calls), "WHO=blue"))

	must.Eq(t, "lo 127.0.0.1/8\n", output(t, c, "none", `network { mode = "none" }`, harness.ShellTask(`ip -o -4 addr | awk '{print $2, $4}'`)))
	must.StrContains(t, failure(t, c, "broken", `network { mode = "cni/broken" }`, harness.ShellTask("true")), `failed to find plugin "absent"`)
	plan := c.Run("job", "plan", c.JobFile(harness.OneTask("red", "service", `network { mode = "cni/red" }`, harness.ShellTask("true"))))
	must.StrContains(t, plan.Stdout, `missing network \"cni/red\"`)
}

func TestEveryDriverSharesTheGroupsNetwork(t *testing.T) {
	t.Parallel()
	for i, start := range []func(harness.T) *harness.Engine{harness.Docker, harness.Podman} {
		config := bridged(t, 10+i)
		engine := start(t)
		c := harness.Start(t, harness.Layout{Combined: 1, Config: config + engine.Config("")})
		port := harness.Port()
		fetch := `until busybox wget -qO- 127.0.0.1:80; do sleep .1; done; cat /etc/resolv.conf`
		job := harness.OneTask("web", "service",
			mapped("bridge", port, "hostname = \"web-${NOMAD_ALLOC_INDEX}\"\ndns { servers = [\"\", \"192.0.2.53\"] }")+
				"task \"peer\" {\nlifecycle { hook = \"poststart\" }\n"+confined(fetch)+"}",
			"restart {\nattempts = 5\ndelay = \"100ms\"\n}\n"+engine.Task("cd /; hostname; cat /etc/resolv.conf; "+serve, ""))
		c.Submit(job)
		alloc := running(t, c, "web")
		c.Await("the mapped port", func() bool { return page(port) == alloc.ID })
		for task, first := range map[string]string{"main": "web-0\n", "peer": alloc.ID + "\n"} {
			c.Await("the output of "+task, func() bool {
				printed := c.Run("alloc", "logs", alloc.ID, task).Stdout
				return strings.HasPrefix(printed, first) && strings.Contains(printed, "nameserver 192.0.2.53") && strings.Count(printed, "\nnameserver") == 1
			})
		}

		for _, container := range engine.Containers() {
			engine.Remove(container.ID)
		}
		c.Await("the port after every container was removed", func() bool {
			return c.TaskState(alloc.ID, "main").Restarts > 0 && page(port) == alloc.ID
		})
		alloc = running(t, c, "web")
		c.MustRun("job", "stop", "web")
		engine.AwaitClean(alloc.ID)
		mustBeGone(t, alloc, port)
	}
}
