package containers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestJobInitRuns(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	engine.Import("redis:7", harness.ImageConfig{
		"StopSignal": "SIGUSR1",
		"Cmd":        []string{"sh", "-c", `trap 'echo stopped; exit' USR1; echo up >/tmp/index.html; httpd -f -p 6379 -h /tmp & wait`},
	})
	n := startNode(t, engine, "")
	n.MustRun("job", "init")
	n.MustRun("job", "run", "example.nomad.hcl")
	alloc := n.await("example", "running")
	n.awaitPage(fmt.Sprint("127.0.0.1:", n.info(alloc).AllocatedResources.Shared.Ports[0].Value), "up\n")
	must.Eq(t, []string{"/redis-" + alloc}, engine.Containers()[0].Names)

	self, _, err := n.API().Nodes().Info(n.info(alloc).NodeID, nil)
	must.NoError(t, err)
	must.Eq(t, "1", self.Attributes["driver.docker"])
	must.Eq(t, "linux", self.Attributes["driver.docker.os_type"])
	must.StrHasPrefix(t, "10.", self.Attributes["driver.docker.bridge_ip"])

	n.stop("example", alloc)
	must.Eq(t, "stopped\n", n.logs(alloc))
}

func TestMistakesAreRefusedAtSubmit(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	for task, want := range map[string]string{
		"driver = \"docker\"\nconfig {\nimage = \"a\"\nvolume = []\n}":      `"volume" is not a known key; did you mean "volumes"?`,
		"driver = \"podman\"\nconfig {\nimage = \"a\"\nwork_dir = \"/\"\n}": `"work_dir" is not a known key`,
		"driver = \"qemu\"\nconfig {\nimage_path = \"a\"\n}":                `"qemu" is not supported`,
	} {
		result := c.Run("job", "run", "-detach", c.JobFile(harness.OneTask("bad", "batch", "", task)))
		must.Eq(t, 1, result.Code)
		must.StrContains(t, strings.Join(strings.Fields(result.Output()), " "), want)
	}
}

func TestLogsResumeAfterKills(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		n := startNode(t, engine, "")
		n.Submit(harness.OneTask("count", "batch", "", engine.Task(
			`i=0; until [ -e /local/end ]; do i=$((i+1)); echo $i; echo $i >&2; usleep 2000; done; printf "last $i"; exit 3`, "")))
		alloc := n.await("count", "running")
		dir := filepath.Join(n.Server().DataDir(), "alloc", alloc)
		read := func(stream string) string {
			text, _ := os.ReadFile(filepath.Join(dir, "alloc/logs/main."+stream+".0"))
			return string(text)
		}
		for range 3 {
			size := len(read("stdout"))
			n.Await("more output", func() bool { return len(read("stdout")) > size+100 })
			n.Server().Restart()
		}
		n.Server().Kill()
		must.NoError(t, os.WriteFile(filepath.Join(dir, "main/local/end"), nil, 0o644))
		n.Await("the container's exit", func() bool { return engine.Containers()[0].State != "running" })
		n.Server().Start()
		n.AwaitReady()
		n.await("count", "failed")

		lines, last, _ := strings.Cut(read("stdout"), "last ")
		var want strings.Builder
		for i := range strings.Count(lines, "\n") {
			fmt.Fprintln(&want, i+1)
		}
		must.Eq(t, want.String(), lines)
		must.Eq(t, want.String(), read("stderr"))
		must.Eq(t, fmt.Sprint(strings.Count(lines, "\n")), last)
		must.StrContains(t, n.events(alloc), "Exit Code: 3")
		must.Eq(t, 1, strings.Count(n.events(alloc), "Started:"))
		engine.AwaitClean(alloc)
	})
}

func TestBridgeNetwork(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		n, port := startNode(t, engine, ""), harness.Port()
		group := fmt.Sprintf(`network {
			mode     = "bridge"
			hostname = "box"
			dns { servers = ["127.0.0.99"] }
			port "http" {
				static = %d
				to     = 80
			}
		}
		task "side" {
			%s
		}`, port, engine.Task(`trap exit TERM; echo side >/tmp/index.html; httpd -f -p 127.0.0.1:81 -h /tmp & wait`, ""))
		n.Submit(harness.OneTask("web", "service", group, engine.Task(`trap exit TERM; cd /tmp; until wget -q 127.0.0.1:81; do usleep 50000; done
			{ hostname; grep ^nameserver /etc/resolv.conf; grep -c 'extra$' /etc/hosts; grep -q "^172.*box" /etc/hosts && echo named; } >>index.html
			httpd -f -p 80 & wait`, `extra_hosts = ["extra:127.0.0.5"]`)))
		alloc := n.await("web", "running")
		n.awaitPage(fmt.Sprint("127.0.0.1:", port), "side\nbox\nnameserver 127.0.0.99\n1\nnamed\n")
		n.Server().Restart()
		n.AwaitReady()
		must.Eq(t, "box\n", n.MustRun("alloc", "exec", "-i=false", "-t=false", "-task", "side", alloc, "hostname").Stdout)
		n.stop("web", alloc)
	})
}

func TestOnlyOwnDanglingContainersGo(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	const sweep = "gc {\ndangling_containers {\nperiod = \"100ms\"\ncreation_grace = \"0s\"\n}\n}"
	n, other := startNode(t, engine, sweep), startNode(t, engine, "")
	task := harness.OneTask("web", "service", "", engine.Task("trap exit TERM; sleep 300 & wait", ""))
	n.Submit(task)
	other.Submit(task)
	own, foreign := n.await("web", "running"), other.await("web", "running")

	// A copy of the node's own container carries its mark, and no record accounts for it.
	found, err := engine.Client.ContainerInspect(engine.Context(), "main-"+own, client.ContainerInspectOptions{})
	must.NoError(t, err)
	config := found.Container.Config
	config.Labels["drover.record"] = "lost"
	_, err = engine.Client.ContainerCreate(engine.Context(), client.ContainerCreateOptions{Config: config})
	must.NoError(t, err)
	// The engine lists a container while it is being made, and may not know it yet when asked to remove it.
	n.Await("its removal", func() bool { return len(engine.Containers()) < 3 })
	n.Await("a line about it", func() bool { return strings.Contains(n.Server().Log(), "removed a dangling container") })
	var names []string
	for _, c := range engine.Containers() {
		names = append(names, c.Names...)
	}
	must.SliceContainsAll(t, []string{"/main-" + own, "/main-" + foreign}, names)
}

func TestNetworkIsRemadeAfterDockerRestarts(t *testing.T) {
	t.Parallel()
	const pause = "localhost/pause:1"
	engine, port := harness.Docker(t), harness.Port()
	engine.Import(pause, harness.ImageConfig{"Cmd": []string{"sh", "-c", "trap exit TERM; sleep 3000 & wait"}})
	n := startNode(t, engine, fmt.Sprintf("infra_image = %q", pause))
	n.Submit(harness.OneTask("web", "service", fmt.Sprintf("network {\nmode = \"bridge\"\nport \"http\" { static = %d }\n}", port),
		"restart {\nattempts = 2\ndelay = \"1s\"\n}\n"+engine.Task(
			fmt.Sprintf(`trap exit TERM; echo start >>/local/index.html; httpd -f -p %d -h /local & wait`, port), "")))
	alloc, address := n.await("web", "running"), fmt.Sprint("127.0.0.1:", port)
	n.awaitPage(address, "start\n")
	holder, err := engine.Client.ContainerInspect(engine.Context(), "nomad_init_"+alloc, client.ContainerInspectOptions{})
	must.NoError(t, err)
	must.Eq(t, pause, holder.Container.Config.Image)

	engine.Kill() // the next one ends all containers before it answers
	engine.Start()
	n.awaitPage(address, "start\nstart\n")
	n.stop("web", alloc)
}
