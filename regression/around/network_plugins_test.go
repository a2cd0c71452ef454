package around

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestBrokenPluginHoldsNoOtherNetworkAndNoPort(t *testing.T) {
	t.Parallel()
	config, dir := bridged(t, 4), t.TempDir()
	write := func(name, text string) { must.NoError(t, os.WriteFile(dir+"/"+name, []byte(text), 0o755)) }
	write("faulty", fmt.Sprintf(`#!/bin/sh
case $CNI_COMMAND in
ADD) touch %[1]s/adding; until [ -e %[1]s/go ]; do sleep .1; done;;
DEL) echo '{"code": 100, "msg": "out of order"}'; exit 1;;
esac
exec /usr/lib/cni/tuning
`, dir))
	write("green.conflist", `{"cniVersion":"1.0.0","name":"green","plugins":[
		{"type":"bridge","bridge":"green0","isGateway":true,"ipam":{"type":"host-local","subnet":"172.27.1.0/24","dataDir":"/run/cni"}},
		{"type":"portmap","capabilities":{"portMappings":true}}, {"type":"faulty"}]}`)
	c := harness.Start(t, harness.Layout{Dev: true, Config: config + fmt.Sprintf("client {\ncni_config_dir = %q\ncni_path = \"/usr/lib/cni:%[1]s\"\n}", dir)})

	port := harness.Port()
	c.Submit(harness.OneTask("green", "service", mapped("cni/green", port, ""), harness.ShellTask(serve)))
	c.Await("the plugin to hang", func() bool {
		_, err := os.Stat(dir + "/adding")
		return err == nil
	})
	must.Eq(t, "up\n", output(t, c, "other", `network { mode = "bridge" }`, harness.ShellTask("echo up")))
	write("go", "")
	alloc := running(t, c, "green")
	c.Await("the mapped port", func() bool { return page(port) == alloc.ID })

	c.MustRun("job", "stop", "green")
	mustBeGone(t, alloc, port)
	must.FileNotExists(t, "/run/cni/green/"+alloc.NetworkStatus.Address)
	must.StrContains(t, events(c.TaskState(alloc.ID, "main")), "out of order")
}

func TestTaskFindsItsSurroundingsAgainAfterAnAgentRestart(t *testing.T) {
	t.Parallel()
	c, port := harness.Start(t, harness.Layout{Combined: 1, Config: bridged(t, 5) + fmt.Sprintf("client {\nhost_volume \"v\" { path = %q }\n}", t.TempDir())}), harness.Port()
	group := mapped("bridge", port, `dns { servers = ["192.0.2.5${NOMAD_ALLOC_INDEX}"] }`) + "volume \"v\" {\ntype = \"host\"\nsource = \"v\"\n}\n"
	const look = `env | grep -E '^NOMAD_(ALLOC_|HOST_)?(ADDR|IP|PORT|INTERFACE)' | sort; cat /etc/hosts /etc/resolv.conf; stat -c %i /v; echo end; `
	c.Submit(harness.OneTask("web", "service", group, "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\n}\n"+confined(look+serve)))
	alloc := running(t, c, "web")
	starts := func(n int) (printed []string) {
		c.Await("the task's output", func() bool {
			printed = strings.Split(c.Run("alloc", "logs", alloc.ID, "main").Stdout, "end\n")
			return len(printed) == n+1
		})
		return printed
	}
	first := starts(1)[0]
	must.StrContains(t, first, "nameserver 192.0.2.50\n")
	must.StrContains(t, first, "NOMAD_ALLOC_ADDR_http="+alloc.NetworkStatus.Address+":80\n")

	c.Server().Restart()
	c.AwaitReady()
	c.Await("the mapped port", func() bool { return page(port) == alloc.ID })
	must.Zero(t, c.TaskState(alloc.ID, "main").Restarts)
	c.MustRun("alloc", "restart", alloc.ID, "main")
	must.Eq(t, first, starts(2)[1])
	c.MustRun("job", "stop", "web")
	mustBeGone(t, alloc, port)
}
