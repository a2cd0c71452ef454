//go:build regression

package takeover

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	podmanPlugin = "nomad-driver-podman"
	pauseImage   = "localhost/pause:1"

	// untilGate repeats a body, with $i counting from 1, and then leaves the count in the task's directory.
	untilGate = `i=0; until [ -e /alloc/gate ]; do for n in $(seq %d); do i=$((i+1)); %s; done; usleep 50000; done; echo $i >/local/count`
	// longLine is more than either engine keeps in one entry of its log.
	longLine = 20000
)

// containerNode is an agent with an engine, and one job whose groups each have a task of their own name.
type containerNode struct {
	*cluster
	engine *harness.Engine
	agent  *harness.Agent
	allocs map[string]string
}

func startContainerNode(t *testing.T, engine *harness.Engine, plugin string) *containerNode {
	number := 71
	config := ""
	if engine.Driver == "docker" {
		engine.Import(pauseImage, harness.ImageConfig{"Cmd": []string{"/bin/sleep", "9999"}})
		plugin += fmt.Sprintf("\ninfra_image = %q", pauseImage)
	} else {
		harness.RequireProgram(t, podmanPlugin)
		path, _ := exec.LookPath(podmanPlugin)
		dir := filepath.Join(engine.Dir, "plugins")
		must.NoError(t, os.Mkdir(dir, 0o755))
		must.NoError(t, os.Symlink(path, filepath.Join(dir, podmanPlugin)))
		number, config = 72, fmt.Sprintf("plugin_dir = %q\n", dir)
	}
	config += engine.Config(plugin) + fmt.Sprintf(`client {
  cni_path              = "/usr/lib/cni:/opt/cni/bin"
  bridge_network_name   = "containers%d"
  bridge_network_subnet = "172.29.%[1]d.0/24"
}`, number)
	c := startUpstream(t, harness.Layout{Combined: 1, Config: config})
	return &containerNode{cluster: c, engine: engine, agent: c.Server(), allocs: map[string]string{}}
}

// containerGroup has more lines for the group, its task and the task's config.
type containerGroup struct{ name, script, group, task, config, image string }

func (n *containerNode) run(groups ...containerGroup) {
	job := `job "containers" {` + "\n"
	for _, g := range groups {
		task := n.engine.Task(g.script, g.config)
		if g.image != "" {
			task = strings.Replace(task, harness.Image, g.image, 1)
		}
		if !strings.Contains(g.group, "restart {") {
			g.group += "\nrestart {\nattempts = 0\nmode = \"fail\"\n}"
		}
		job += fmt.Sprintf("group %q {\nreschedule {\nattempts = 0\nunlimited = false\n}\n%s\ntask %[1]q {\nresources { memory = 32 }\n%[3]s\n%[4]s}\n}\n", g.name, g.group, g.task, task)
	}
	n.Submit(job + "update { max_parallel = 0 }\n}")
	for _, alloc := range n.AwaitAllocs(len(groups), "containers", "running") {
		n.allocs[alloc.TaskGroup] = alloc.ID
	}
}

func (n *containerNode) path(group string, below ...string) string {
	return filepath.Join(n.agent.DataDir(), "alloc", n.allocs[group], filepath.Join(below...))
}

func (n *containerNode) openGate(groups ...string) {
	for _, group := range groups {
		must.NoError(n.t, os.WriteFile(n.path(group, "alloc", "gate"), nil, 0o644))
	}
}

// pids has the running containers by their IDs, but for the holder of a network that is released while the test looks.
func (n *containerNode) pids() map[string]int {
	pids := map[string]int{}
	for _, c := range n.engine.Containers() {
		if slices.Contains(c.Names, "/nomad_init_"+n.allocs["terminal"]) {
			continue
		}
		if found, err := n.engine.Client.ContainerInspect(n.engine.Context(), c.ID, client.ContainerInspectOptions{}); err == nil && found.Container.State.Running {
			pids[c.ID] = found.Container.State.Pid
		}
	}
	return pids
}

// awaitOnlyRunning keeps the test from cutting a start or a removal short, which would leave a container to the sweep.
func (n *containerNode) awaitOnlyRunning(count int) {
	n.Await(fmt.Sprint(count, " containers, which all run"), func() bool {
		all := n.engine.Containers()
		return len(all) == count && !slices.ContainsFunc(all, func(c container.Summary) bool { return c.State != container.StateRunning })
	})
}

func (n *containerNode) exec(group, script string) string {
	return n.MustRun("alloc", "exec", "-i=false", "-task", group, n.allocs[group], "/bin/sh", "-c", script).Stdout
}

// files returns a stream's log files, in order.
func (n *containerNode) files(group, stream string) (files []string) {
	for {
		text, err := os.ReadFile(n.path(group, "alloc", "logs", fmt.Sprint(group, ".", stream, ".", len(files))))
		if err != nil {
			return files
		}
		files = append(files, string(text))
	}
}

var podmanEntry = regexp.MustCompile(`^\S+ (stdout|stderr) ([FP]) `)

// output is what a task has written to a stream. Upstream has podman put both streams into one file, in podman's own format.
func (n *containerNode) output(group, stream string) string {
	if n.engine.Driver == "docker" {
		return strings.Join(n.files(group, stream), "")
	}
	var text strings.Builder
	for line := range strings.Lines(strings.Join(n.files(group, "stdout"), "")) {
		if parts := podmanEntry.FindStringSubmatch(line); parts == nil {
			text.WriteString(line)
		} else if line = line[len(parts[0]):]; parts[1] == stream && parts[2] == "P" {
			text.WriteString(strings.TrimSuffix(line, "\n"))
		} else if parts[1] == stream {
			text.WriteString(line)
		}
	}
	return text.String()
}

// logged is the size of all files of a task's stdout.
func (n *containerNode) logged(group string) (size int64) {
	paths, _ := filepath.Glob(n.path(group, "alloc", "logs", group+".stdout.*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

func (n *containerNode) awaitMoreOutput(group string) {
	before := n.logged(group)
	n.Await("more output of "+group, func() bool { return n.logged(group) > before })
}

// requireLines takes what the stream has before and after the counted lines, and the text of the line with each number.
func (n *containerNode) requireLines(group, stream, earlier, later string, line func(int) string) {
	n.t.Helper()
	text, err := os.ReadFile(n.path(group, group, "local", "count"))
	must.NoError(n.t, err)
	count, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must.NoError(n.t, err)
	var all strings.Builder
	for i := range count {
		all.WriteString(line(i + 1))
	}
	want, got := earlier+all.String()+later, n.output(group, stream)
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	from := max(same-40, 0)
	test.True(n.t, want == got, test.Sprintf("%s of %s has %d bytes, not %d. At %d it has %.100q, not %.100q", stream, group, len(got), len(want), from, got[from:], want[from:]))
}

func (n *containerNode) awaitExit(group string) *api.TaskEvent {
	var events []*api.TaskEvent
	i := -1
	n.Await("the end of "+group, func() bool {
		state := n.TaskState(n.allocs[group], group)
		events = state.Events
		i = slices.IndexFunc(events, func(event *api.TaskEvent) bool { return event.Type == api.TaskTerminated })
		return state.State == "dead" && i >= 0
	})
	return events[i]
}

// crash makes a task fail, and waits for its next start.
func (n *containerNode) crash(group string) {
	before := n.TaskState(n.allocs[group], group).Restarts
	must.NoError(n.t, os.WriteFile(n.path(group, "alloc", "crash"), nil, 0o644))
	n.Await("the restart of "+group, func() bool {
		state := n.TaskState(n.allocs[group], group)
		return state.Restarts > before && state.State == "running"
	})
}

func fetchPage(port int) error {
	asker := http.Client{Timeout: harness.Patience / 10, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := asker.Get(fmt.Sprint("http://127.0.0.1:", port))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if page, err := io.ReadAll(resp.Body); string(page) != "hello\n" {
		return fmt.Errorf("port %d gave %q: %w", port, page, err)
	}
	return nil
}

// keepFetching asks each port in turn until finish, which returns the failures.
func keepFetching(t *testing.T, ports []int) (finish func() error) {
	var failures []error
	stop, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for i := 0; ; i++ {
			if err := fetchPage(ports[i%len(ports)]); err != nil {
				failures = append(failures, err)
			}
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	finish = sync.OnceValue(func() error {
		close(stop)
		<-done
		return errors.Join(failures...)
	})
	t.Cleanup(func() { _ = finish() })
	return finish
}

func (n *containerNode) helpersAndPlugins() []harness.Process {
	plugins := slices.DeleteFunc(n.Processes(), func(p harness.Process) bool { return filepath.Base(p.Executable) != podmanPlugin })
	return append(n.helpers(), plugins...)
}

func TestContainersAreAdopted(t *testing.T) {
	t.Parallel()
	harness.Upstream(t)
	for name, start := range harness.Engines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testContainersAreAdopted(t, start(t))
		})
	}
}

func testContainersAreAdopted(t *testing.T, engine *harness.Engine) {
	const (
		restarts   = "restart {\nattempts = 1000\ndelay = \"100ms\"\n}\n"
		untilCrash = `until rm /alloc/crash 2>/dev/null; do usleep 200000; done; exit 1`
		serve      = `echo hello >/tmp/index.html; httpd -h /tmp -p 80; ` + untilCrash
		pulled     = "signals"
	)
	isDocker, registry := engine.Driver == "docker", harness.NewRegistry(t, "")
	plugin, refused, hostname, extraHost, otherLog, image := "", "", "", "", "", "localhost/signals:1"
	if engine.Import(image, harness.ImageConfig{"StopSignal": "SIGUSR1"}); isDocker {
		// When its own log rotates, Docker 20.10 sends some lines twice, to upstream too.
		plugin = "gc { image_delay = \"1ms\" }\nlogging {\ntype = \"json-file\"\nconfig { max-size = \"1g\" }\n}"
		refused, hostname, extraHost, otherLog = `ipc_mode = "host"`, `hostname = "here"`, `extra_hosts = ["friend:127.0.0.7"]`, `logging { type = "local" }`
	}
	n := startContainerNode(t, engine, plugin)
	ports := []int{harness.Port(), harness.Port(), harness.Port()}
	port := func(i, to int) string { return fmt.Sprintf("port \"http\" {\nstatic = %d\nto = %d\n}\n", ports[i], to) }
	groups := []containerGroup{
		{name: "bridged", script: serve, config: extraHost,
			group: restarts + "network {\nmode = \"bridge\"\n" + hostname + "\ndns { servers = [\"127.0.0.9\"] }\n" + port(0, 80) + "}"},
		{name: "published", script: serve, config: `ports = ["http"]`, group: restarts + "network {\n" + port(1, 80) + "}",
			task: "logs { disabled = true }\nservice {\nname = \"published\"\nprovider = \"nomad\"\nport = 80\naddress_mode = \"driver\"\n}"},
		{name: "signals", image: image, config: `network_mode = "host"`, script: fmt.Sprintf(
			`for s in HUP INT QUIT TERM CONT USR1; do trap "echo $s; exit" $s; done; echo hello >/tmp/index.html; httpd -h /tmp -p %d; sleep 999 & wait`, ports[2])},
		{name: "numbers", task: "logs {\nmax_files = 50\nmax_file_size = 1\n}", config: refused, script: fmt.Sprintf(`long=$(printf %%0%dd 0); `, longLine) +
			fmt.Sprintf(untilGate, 50, `echo out $i; echo err $i >&2; [ $n = 50 ] && [ $((i/50&1)) = 0 ] && echo $long`) + "; exit 3"},
		{name: "same", group: restarts, script: `if mkdir /alloc/ran 2>/dev/null; then yes same | head -n 3000; ` + untilCrash + "; fi; " +
			fmt.Sprintf(untilGate, 50, "echo same; [ $n = 50 ] && usleep 150000") + "; echo end; sleep 999"},
		{name: "terminal", group: `network { mode = "bridge" }`, config: "tty = true\n" + otherLog, script: fmt.Sprintf(untilGate, 5, "echo line $i") + "; exit 7"},
		{name: "hungry", script: `until [ -e /alloc/gate ]; do usleep 200000; done; x=x; while :; do x=$x$x; done`},
	}
	if isDocker {
		groups[6].image = registry.Image(pulled)
	}
	// The command would object to a container that Drover's guards refuse, but not one that comes after it.
	n.takeover()
	n.run(groups...)
	earlier := strings.Repeat("same\n", 3000)
	n.Await("the output of a first run", func() bool { return n.output("same", "stdout") == earlier })
	n.crash("same")
	for _, port := range ports {
		n.Await("a page", func() bool { return fetchPage(port) == nil })
	}
	n.awaitMoreOutput("same")
	const names = "cat /etc/hosts; grep nameserver /etc/resolv.conf; ip -o -4 address show eth0 | grep -o 'inet [^ ]*'"
	if isDocker {
		n.exec("bridged", "echo 127.0.0.8 added >>/etc/hosts")
	}
	namesBefore, before, finishFetching := n.exec("bridged", names), n.pids(), keepFetching(t, ports)
	services := func() (addresses []string) {
		found, _, _ := n.API().Services().Get("published", nil)
		for _, service := range found {
			addresses = append(addresses, fmt.Sprint(service.Address, ":", service.Port))
		}
		return addresses
	}
	n.Await("the service", func() bool { return len(services()) == 1 })
	address := services()

	// Upstream is killed, so that its podman plugin lives on. Two tasks end while no agent runs.
	n.agent.Kill()
	n.openGate("terminal", "hungry")
	n.Await("two containers to end", func() bool { return len(n.pids()) == len(before)-2 })
	survivors, helpers := n.pids(), len(n.helpersAndPlugins())
	for id, pid := range survivors {
		must.Eq(t, before[id], pid)
	}
	n.swap(n.agent)
	n.Await("the first claim", func() bool {
		_, err := os.Stat(filepath.Join(n.agent.DataDir(), "client", engine.Driver, "adopted.json"))
		return err == nil
	})
	n.agent.Kill()
	n.agent.Launch()
	n.Await("half of the helpers to go", func() bool { return len(n.helpersAndPlugins()) <= helpers/2 })
	n.agent.Restart()
	n.awaitTakenOver()
	n.Await("upstream's helpers to go", func() bool { return len(n.helpersAndPlugins()) == 0 })
	n.awaitMoreOutput("numbers")
	n.Await("a rotation", func() bool { return n.logged("numbers") > 1<<20 })
	n.agent.Restart()
	n.awaitTakenOver()
	n.awaitOnlyRunning(len(survivors))
	if !isDocker {
		engine.Stop()
		engine.Start()
	}
	n.awaitMoreOutput("numbers")

	test.Eq(t, survivors, n.pids())
	test.NoError(t, finishFetching())
	test.Eq(t, address, services())
	test.Eq(t, namesBefore, n.exec("bridged", names))
	n.Await("stats", func() bool {
		alloc, _, err := n.API().Allocations().Info(n.allocs["published"], nil)
		must.NoError(t, err)
		stats, err := n.API().Allocations().Stats(alloc, nil)
		return err == nil && stats.Tasks["published"] != nil && stats.Tasks["published"].ResourceUsage.MemoryStats.Usage > 0
	})

	n.openGate("numbers", "same")
	test.Eq(t, 7, n.awaitExit("terminal").ExitCode)
	test.Eq(t, "true", n.awaitExit("hungry").Details["oom_killed"])
	test.Eq(t, 3, n.awaitExit("numbers").ExitCode)
	n.requireLines("terminal", "stdout", "", "", func(i int) string { return fmt.Sprintf("line %d\r\n", i) })
	n.requireLines("numbers", "stderr", "", "", func(i int) string { return fmt.Sprintln("err", i) })
	n.requireLines("numbers", "stdout", "", "", func(i int) string {
		if i%100 == 0 {
			return fmt.Sprintf("out %d\n%s\n", i, strings.Repeat("0", longLine))
		}
		return fmt.Sprintln("out", i)
	})

	n.crash("bridged")
	n.crash("published")
	for _, port := range ports {
		n.Await("a page after a restart", func() bool { return fetchPage(port) == nil })
	}
	if isDocker {
		test.Eq(t, namesBefore, n.exec("bridged", names))
		n.Await("the pulled image to go", func() bool { return !engine.HasImage(registry.Image(pulled)) })
	}
	test.SliceEmpty(t, n.files("published", "stdout"))
	test.Eq(t, "", n.output("signals", "stdout"))

	n.MustRun("alloc", "restart", n.allocs["signals"])
	n.Await("the image's stop signal", func() bool { return n.output("signals", "stdout") == "USR1\n" })
	n.Await("the last identical line", func() bool { return strings.HasSuffix(n.output("same", "stdout"), "end\n") })
	n.requireLines("same", "stdout", earlier, "end\n", func(int) string { return "same\n" })

	n.Await("the restart on request", func() bool { return fetchPage(ports[2]) == nil })
	n.awaitOnlyRunning(len(survivors) - 1)

	// Upstream's pause container would come back, with a namespace that leads nowhere.
	if isDocker {
		engine.Stop()
		engine.Start()
		n.Await("a page after the engine's restart", func() bool { return fetchPage(ports[0]) == nil })
		n.awaitOnlyRunning(len(survivors) - 2)
	}
	n.MustRun("job", "stop", "containers")
	engine.AwaitClean(n.allocs["bridged"], n.allocs["published"], n.allocs["numbers"], n.allocs["terminal"])
	test.True(t, engine.HasImage(harness.Image))
}
