package harness

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Engine is a dockerd or a podman service of one test's own, which holds Image.
// It has its own bridge, so tests with engines can run in parallel. Start it
// before the cluster:
//
//	engine := harness.Docker(t)
//	c := harness.Start(t, harness.Layout{Combined: 1, Config: engine.Config("")})
//	c.Submit(harness.OneTask("web", "service", "", engine.Task("sleep 300", "")))
type Engine struct {
	Driver string // "docker" or "podman"
	Dir    string
	Socket string // the path of its API
	Client *client.Client
	// Env is added to the engine's environment at each Start.
	Env []string

	t       T
	bridge  string
	subnet  string // its first three numbers
	args    []string
	process *exec.Cmd
}

var engines atomic.Int64

// Engines starts each kind of engine, by the name of its driver.
var Engines = map[string]func(T) *Engine{"docker": Docker, "podman": Podman}

// Docker starts a dockerd. It publishes ports by its proxy, and writes no firewall rules.
func Docker(t T) *Engine {
	t.Helper()
	e := newEngine(t, "docker", "dockerd")
	e.run("ip", "link", "add", e.bridge, "type", "bridge")
	e.run("ip", "address", "add", e.subnet+".1/24", "dev", e.bridge)
	e.args = []string{
		"dockerd", "--config-file", e.file("daemon.json", "{}"), "--host", "unix://" + e.Socket,
		"--data-root", e.Dir + "/data", "--exec-root", e.Dir + "/run", "--pidfile", e.Dir + "/pid",
		"--bridge", e.bridge, "--iptables=false", "--ip-masq=false", "--shutdown-timeout", "1",
		"--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", "/" + e.bridge,
	}
	e.Start()
	e.Import(Image, nil)
	return e
}

// Podman starts a podman service. Its network is netavark's from podman 5 on, and CNI's before.
func Podman(t T) *Engine {
	t.Helper()
	e := newEngine(t, "podman", "podman")
	if podmanMajor() >= 5 {
		e.configurePodman(`network_backend = "netavark"`)
		e.file("networks/podman.json", fmt.Sprintf(`{"name": "podman", "id": "%x", "driver": "bridge", "network_interface": %q,
"subnets": [{"subnet": "%s.0/24", "gateway": "%[3]s.1"}], "ipam_options": {"driver": "host-local"}}`, sha256.Sum256([]byte(e.bridge)), e.bridge, e.subnet))
	} else {
		e.configurePodman(`network_backend = "cni"`)
		e.file("networks/podman.conflist", fmt.Sprintf(`{"cniVersion": "0.4.0", "name": "podman", "plugins": [
{"type": "bridge", "bridge": %q, "isGateway": true, "hairpinMode": true, "capabilities": {"ips": true},
 "ipam": {"type": "host-local", "dataDir": %q, "ranges": [[{"subnet": "%s.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}},
{"type": "portmap", "capabilities": {"portMappings": true}}]}`, e.bridge, e.Dir+"/ipam", e.subnet))
	}
	e.Start()
	e.Import(Image, nil)
	return e
}

// NeedsNewEngines ends a test for want of something that "make engines" provides. CI also runs
// the tests on the host's older engines, so it fails only in that target.
func NeedsNewEngines(t T, what string) {
	t.Helper()
	reason := "the test needs " + what + ": see make engines"
	if os.Getenv("DROVER_NEW_ENGINES") != "" {
		unavailable(t, reason)
	}
	t.Skipf("%s", reason)
}

// RootlessPodman starts a podman service as the user nobody, whose containers get their network
// from pasta. That takes podman 5.
func RootlessPodman(t T) *Engine {
	t.Helper()
	const nobody = "65534"
	if RequireProgram(t, "podman"); podmanMajor() < 5 {
		NeedsNewEngines(t, "podman 5")
	}
	RequireProgram(t, "pasta")
	RequireProgram(t, "newuidmap")
	e := newEngine(t, "podman", "podman")
	// pasta copies an interface of the host, and would otherwise pick another test's.
	e.run("ip", "link", "add", e.bridge, "up", "type", "bridge")
	e.run("ip", "address", "add", e.subnet+".1/24", "dev", e.bridge)
	e.configurePodman(fmt.Sprintf(`pasta_options = ["--interface", %q, "--ipv4-only"]`, e.bridge))
	runtimeDir := "/run/" + e.bridge
	e.check(os.Mkdir(runtimeDir, 0o700))
	e.run("chown", "-R", nobody+":"+nobody, e.Dir, runtimeDir)
	e.Env = []string{"HOME=" + e.Dir, "USER=nobody", "XDG_RUNTIME_DIR=" + runtimeDir}
	e.args = append([]string{"setpriv", "--reuid", nobody, "--regid", nobody, "--clear-groups"}, e.args...)
	e.Start()
	e.Import(Image, nil)
	return e
}

// configurePodman takes a line for the network section of containers.conf.
func (e *Engine) configurePodman(network string) {
	e.t.Helper()
	e.file("registries.conf", "")
	e.file("containers.conf", fmt.Sprintf(`[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
exit_command_delay = 2
[network]
network_config_dir = %q
%s
`, e.Dir+"/networks", network))
	e.args = []string{
		"podman", "--root", e.Dir + "/data", "--runroot", "/run/" + e.bridge, "--tmpdir", e.Dir + "/tmp",
		"system", "service", "--time", "0", "unix://" + e.Socket,
	}
}

// podmanMajor is 0 if podman does not say.
var podmanMajor = sync.OnceValue(func() (major int) {
	said, _ := exec.Command("podman", "--version").Output()
	_, _ = fmt.Sscanf(string(said), "podman version %d", &major)
	return major
})

func newEngine(t T, driver, program string) *Engine {
	t.Helper()
	RequireSandbox(t)
	RequireRoot(t)
	for _, name := range []string{program, "runc", "busybox", "ip", "iptables-save"} {
		RequireProgram(t, name)
	}
	n := engines.Add(1)
	e := &Engine{Driver: driver, t: t, bridge: fmt.Sprint("engine", n), subnet: fmt.Sprintf("10.%d.%d", 200+n/256, n%256)}
	e.Dir = filepath.Join(os.Getenv(rootEnv), e.bridge)
	e.Socket = filepath.Join(e.Dir, "api.sock")
	var err error
	e.Client, err = client.New(client.WithHost("unix://" + e.Socket))
	e.check(err)
	e.file("log", "")
	t.Cleanup(e.tearDown)
	return e
}

// Config is the agent's HCL for this engine, with more lines for the plugin's config block.
func (e *Engine) Config(plugin string) string { return e.ConfigAt(e.Socket, plugin) }

// ConfigAt is Config for an engine that is reached through another socket.
func (e *Engine) ConfigAt(socket, plugin string) string {
	name, key := "docker", "endpoint"
	if e.Driver == "podman" {
		name, key = "nomad-driver-podman", "socket_path"
	}
	return fmt.Sprintf(`client {
  options = { "driver.allowlist" = "raw_exec,exec,%s" }
}
plugin %q {
  config {
    %s = "unix://%s"
    %s
  }
}
`, e.Driver, name, key, socket, plugin)
}

// Task returns the driver and config of a task that runs a script in Image, with more lines of config.
func (e *Engine) Task(script, config string) string {
	return fmt.Sprintf("driver = %q\nconfig {\nimage = %q\ncommand = \"/bin/sh\"\nargs = [\"-c\", %s]\n%s\n}\n",
		e.Driver, Image, strconv.Quote(script), config)
}

// Start starts the engine again after Stop or Kill, and waits until it answers.
func (e *Engine) Start() {
	e.t.Helper()
	log, err := os.OpenFile(e.Dir+"/log", os.O_WRONLY|os.O_APPEND, 0)
	e.check(err)
	defer log.Close()
	_ = os.Remove(e.Socket) // a killed engine leaves it
	e.process = exec.Command(e.args[0], e.args[1:]...)
	e.process.Env = append(os.Environ(), "CONTAINERS_CONF="+e.Dir+"/containers.conf", "CONTAINERS_REGISTRIES_CONF="+e.Dir+"/registries.conf")
	e.process.Env = append(e.process.Env, e.Env...)
	e.process.Dir, e.process.Stdout, e.process.Stderr = e.Dir, log, log
	e.check(e.process.Start())
	if !Poll(Patience, func() bool {
		if _, live := FindProcess(e.process.Process.Pid); !live {
			e.t.Fatalf("%s exited", e.args[0])
		}
		_, err := e.Client.Ping(e.Context(), client.PingOptions{})
		return err == nil
	}) {
		e.t.Fatalf("%s does not answer", e.args[0])
	}
}

// Stop ends the engine in good order. Docker stops its containers, and podman leaves them running.
func (e *Engine) Stop() { e.end(syscall.SIGTERM) }

// Kill is kill -9 of the engine. Its containers live on.
func (e *Engine) Kill() { e.end(syscall.SIGKILL) }

// Signal signals the engine's process: SIGSTOP makes it hang.
func (e *Engine) Signal(sig os.Signal) { e.check(e.process.Process.Signal(sig)) }

func (e *Engine) end(sig os.Signal) {
	e.Signal(sig)
	_ = e.process.Wait()
	e.process = nil
}

// Context bounds a call of Client.
func (e *Engine) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	e.t.Cleanup(cancel)
	return ctx
}

// Containers lists all containers, running or not.
func (e *Engine) Containers() []container.Summary {
	e.t.Helper()
	list, err := e.Client.ContainerList(e.Context(), client.ContainerListOptions{All: true})
	e.check(err)
	return list.Items
}

// Remove removes a container by force.
func (e *Engine) Remove(id string) {
	e.t.Helper()
	_, _ = e.Client.ContainerKill(e.Context(), id, client.ContainerKillOptions{Signal: "KILL"}) // podman would wait 10 s
	_, err := e.Client.ContainerRemove(e.Context(), id, client.ContainerRemoveOptions{Force: true})
	if err != nil && !strings.Contains(strings.ToLower(err.Error()), "no such container") && !strings.Contains(err.Error(), "in progress") {
		e.check(err)
	}
}

func (e *Engine) tearDown() {
	if e.t.Failed() {
		log, _ := os.ReadFile(e.Dir + "/log")
		e.t.Logf("=== end of the log of %s\n%s", e.args[0], log[max(0, len(log)-3000):])
	}
	if e.process != nil {
		e.Signal(syscall.SIGCONT)
		list, _ := e.Client.ContainerList(e.Context(), client.ContainerListOptions{All: true})
		for _, left := range list.Items {
			e.Remove(left.ID)
		}
	}
	if !killProcessesOf(e.Dir) {
		e.t.Fatalf("processes outlived SIGKILL: %v", processesOf(e.Dir))
	}
	if e.process != nil {
		_ = e.process.Wait()
	}
	e.Client.Close()
	_ = exec.Command("ip", "link", "delete", e.bridge).Run() // podman makes it with the first container
	_ = unmountBelow(e.Dir)                                  // what is still there fails the next step
	e.check(os.RemoveAll(e.Dir))
}

func (e *Engine) file(name, text string) string {
	e.t.Helper()
	path := filepath.Join(e.Dir, name)
	e.check(os.MkdirAll(filepath.Dir(path), 0o755))
	e.check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (e *Engine) run(args ...string) {
	e.t.Helper()
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		e.t.Fatalf("%v: %v: %s", args, err, out)
	}
}

func (e *Engine) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%s: %v", e.Driver, err)
	}
}
