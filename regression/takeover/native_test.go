//go:build regression

package takeover

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// nativeTask is the task "main" of a job of its own, whose script runs in the task's directory.
type nativeTask struct {
	c          *cluster
	job, alloc string
	dir        string
	pid        int
}

// atGate is shell code that waits for nativeTask.open.
func atGate(name string) string {
	return fmt.Sprintf("until [ -e local/%s ]; do busybox sleep 0.2; done; ", name)
}

// counting writes numbered lines to both streams as fast as it can, from the gate "count" to the gate "enough".
var counting = atGate("count") + `i=0; until [ -e local/enough ]; do i=$((i+1)); echo "$i of this task's lines"; echo "$i of this task's lines" >&2; done; echo $i > local/total; `

const (
	idling   = "while :; do busybox sleep 100; done"
	manyLogs = "logs {\nmax_files = 200\nmax_file_size = 1\n}\n"
	noLogs   = "logs {\ndisabled = true\n}\n"
)

func jailedTask(script string) string {
	return "driver = \"exec\"\nconfig {\ncommand = \"/bin/busybox\"\nargs = [\"sh\", \"-c\", " + strconv.Quote(script) + "]\n}\n"
}

// runNative starts each task on a node, and waits until all run.
func (c *cluster) runNative(on *harness.Agent, jobType string, bodies map[string]string) map[string]*nativeTask {
	c.t.Helper()
	tasks := map[string]*nativeTask{}
	where := fmt.Sprintf("constraint {\nattribute = \"${node.unique.name}\"\nvalue = %q\n}\nephemeral_disk {\nsize = 300\n}", on.Name)
	for name, body := range bodies {
		job := harness.OneTask(name, jobType, where, body)
		if jobType == "service" {
			job = strings.Replace(job, "attempts = 0", "attempts = 1\ndelay = \"0s\"", 1)
		}
		c.MustRun("job", "run", "-detach", c.JobFile(job))
	}
	for name := range bodies {
		alloc := c.AwaitAllocs(1, name, "running")[0].ID
		task := &nativeTask{c: c, job: name, alloc: alloc, dir: filepath.Join(on.DataDir(), "alloc", alloc, "main")}
		task.pid = task.mainPID(func(parent harness.Process) bool { return slices.Contains(parent.Args, "executor") })
		tasks[name] = task
	}
	return tasks
}

func (n *nativeTask) mainPID(isParent func(harness.Process) bool) (pid int) {
	n.c.t.Helper()
	n.c.Await("the process of "+n.job, func() bool {
		for _, p := range harness.Processes() {
			env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
			if parent, _ := harness.FindProcess(p.Parent); bytes.Contains(env, []byte("NOMAD_ALLOC_ID="+n.alloc)) && slices.Contains(p.Args, "-c") && isParent(parent) {
				pid = p.PID
			}
		}
		return pid != 0
	})
	return pid
}

func (n *nativeTask) open(gate string) {
	must.NoError(n.c.t, os.WriteFile(filepath.Join(n.dir, "local", gate), nil, 0o644))
}

func (n *nativeTask) alive() bool {
	_, alive := harness.FindProcess(n.pid)
	return alive
}

func (n *nativeTask) cores() string {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.pid))
	must.NoError(n.c.t, err)
	_, rest, _ := strings.Cut(string(status), "Cpus_allowed_list:")
	return strings.Fields(rest)[0]
}

func (n *nativeTask) awaitFile(name string) (text string) {
	n.c.t.Helper()
	n.c.Await(name+" of "+n.job, func() bool {
		content, _ := os.ReadFile(filepath.Join(n.dir, name))
		text = string(content)
		return strings.HasSuffix(text, "\n")
	})
	return strings.TrimSpace(text)
}

// log joins the files of a stream, and counts them.
func (n *nativeTask) log(stream string) (text []byte, files int) {
	for ; ; files++ {
		part, err := os.ReadFile(fmt.Sprintf("%s/../alloc/logs/main.%s.%d", n.dir, stream, files))
		if err != nil {
			return text, files
		}
		text = append(text, part...)
	}
}

func (n *nativeTask) awaitNextLogFile() {
	n.c.t.Helper()
	_, files := n.log("stdout")
	n.c.Await("a new log file of "+n.job, func() bool {
		_, err := os.Stat(fmt.Sprintf("%s/../alloc/logs/main.stdout.%d", n.dir, files))
		return err == nil
	})
}

// checkCount expects each line once and in order.
func (n *nativeTask) checkCount() {
	n.c.t.Helper()
	total, _ := strconv.Atoi(n.awaitFile("local/total"))
	for _, stream := range []string{"stdout", "stderr"} {
		var text []byte
		n.c.Await("the last line on "+stream, func() bool {
			text, _ = n.log(stream)
			last := fmt.Appendf(nil, "\n%d of this task's lines\n", total)
			end := bytes.LastIndex(text, last)
			text = text[:min(end+len(last), len(text))]
			return end >= 0
		})
		number := 0
		for line := range bytes.Lines(text) {
			if number++; string(line) != strconv.Itoa(number)+" of this task's lines\n" {
				n.c.t.Fatalf("line %d on %s of %s is %q", number, stream, n.job, line)
			}
		}
	}
}

// checkExit expects the one run of a batch task to have ended with a code, and returns that event.
func (n *nativeTask) checkExit(code int) *api.TaskEvent {
	n.c.t.Helper()
	n.c.AwaitAllocs(1, n.job, map[bool]string{true: "complete", false: "failed"}[code == 0])
	events := n.c.TaskState(n.alloc, "main").Events
	ended := slices.DeleteFunc(slices.Clone(events), func(e *api.TaskEvent) bool { return e.Type != api.TaskTerminated })
	must.Len(n.c.t, 1, ended, must.Sprint(n.job))
	test.Eq(n.c.t, strconv.Itoa(code), ended[0].Details["exit_code"], test.Sprint(n.job, ended[0].DisplayMessage))
	return ended[0]
}

func (n *nativeTask) run(script string) string {
	n.c.t.Helper()
	return strings.TrimSpace(n.c.MustRun("alloc", "exec", "-i=false", "-t=false", n.alloc, "busybox", "sh", "-c", script).Stdout)
}

// stop expects nothing of the task to be left but its directory.
func (n *nativeTask) stop() {
	n.c.t.Helper()
	n.c.MustRun("job", "stop", "-detach", n.job)
	n.c.AwaitAllocs(1, n.job, "complete")
	n.awaitGone()
}

func (n *nativeTask) awaitGone() {
	n.c.t.Helper()
	harness.AwaitNoTraces(n.c.t, "NOMAD_ALLOC_ID="+n.alloc, n.alloc+".main", n.alloc[:8]+"-main-")
}

func socketsOfHelpers(t *testing.T, helpers []harness.Process) (paths []string) {
	table, err := os.ReadFile("/proc/net/unix")
	must.NoError(t, err)
	for _, helper := range helpers {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", helper.PID))
		for _, link := range links {
			target, _ := os.Readlink(link)
			inode, isSocket := strings.CutPrefix(strings.TrimSuffix(target, "]"), "socket:[")
			if _, rest, bound := strings.Cut(string(table), " "+inode+" /"); isSocket && bound {
				paths = append(paths, "/"+strings.Fields(rest)[0])
			}
		}
	}
	must.SliceNotEmpty(t, paths)
	return paths
}

// killAgentAndKeeper leaves the tasks alone on their machine.
func (c *cluster) killAgentAndKeeper(agent *harness.Agent) {
	c.t.Helper()
	agent.Kill()
	for _, p := range agent.Processes() {
		if slices.Contains(p.Args, "keeper") {
			must.NoError(c.t, syscall.Kill(p.PID, syscall.SIGKILL))
			c.Await("the keeper's end", func() bool {
				_, alive := harness.FindProcess(p.PID)
				return !alive
			})
		}
	}
}

func TestNativeTasksBecomeDrovers(t *testing.T) {
	// Not parallel: it reserves a core, and all of upstream's agents on a machine write one cpuset.
	harness.RequireProgram(t, "busybox")
	harness.RequireRoot(t)
	host := t.TempDir()
	must.NoError(t, os.WriteFile(host+"/version", []byte("old\n"), 0o644))
	const java = "#!/bin/busybox sh\nif [ $1 = -version ]; then printf 'openjdk version \"17.0.1\"\\nRuntime\\nVM\\n' >&2; exit; fi\nexec busybox sh -c \"$1\"\n"
	tools, err := os.MkdirTemp("", "")
	must.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(tools) })
	must.NoError(t, os.Chmod(tools, 0o755))
	must.NoError(t, os.WriteFile(tools+"/java", []byte(java), 0o755))
	c := &cluster{harness.New(t, harness.Layout{Combined: 1, ClientConfig: fmt.Sprintf(`client {
		options = { "driver.allowlist" = "raw_exec,exec,java" }
		chroot_env {
			%[1]q = "/system"
			%[2]q = %[2]q
			"/bin/busybox" = "/bin/busybox"
			"/etc/shadow" = "/etc/shadow"
			"/etc/passwd" = "/etc/passwd"
		}
	}`, host, tools)}), t, harness.Upstream(t)}
	agent := c.Agents[0]
	agent.Binary, agent.Env = c.upstream, []string{"PATH=" + tools + ":" + os.Getenv("PATH")}
	agent.Start()
	c.AwaitReady()
	// A task that waits for its restart has a logmon too.
	c.MustRun("job", "run", "-detach", c.JobFile(strings.Replace(harness.OneTask("crashed", "service", "", harness.ShellTask("exit 1")), "attempts = 0", "attempts = 1\ndelay = \"10m\"", 1)))
	chatter := "while :; do echo chatter || exit 1; if [ -e local/ping ]; then echo pong > local/pong; fi; busybox sleep 0.2; done"
	services := c.runNative(agent, "service", map[string]string{
		"counter": manyLogs + harness.ShellTask(`trap 'echo hup > local/signal' HUP; `+counting+chatter),
		"java":    "driver = \"java\"\nconfig {\nclass = " + strconv.Quote(chatter) + "\n}\n" + noLogs,
		"quiet":   noLogs + "user = \"nobody\"\n" + harness.ShellTask("(setsid sleep 1000 &); "+chatter),
		"jailed": "resources {\nmemory = 77\n}\ntemplate {\ndata = \"rendered\\n\"\ndestination = \"system/template\"\n}\n" +
			jailedTask("echo run >> local/runs; [ -e system/own ] || echo written > system/own; "+chatter),
	})
	pinned := ""
	if runtime.NumCPU() > 1 {
		pinned = "resources {\ncores = 1\n}\n"
	}
	batch := c.runNative(agent, "batch", map[string]string{
		"unattended": jailedTask(atGate("end") + "echo last words; exit 7"),
		"starved":    "resources {\nmemory = 64\n}\n" + jailedTask(atGate("end")+"exec busybox tail /dev/zero"),
		"later":      pinned + harness.ShellTask(atGate("end")+"exit 0"),
		"alone":      harness.ShellTask(atGate("end") + "echo last words; exit 3"),
	})
	counter, quiet, jailed := services["counter"], services["quiet"], services["jailed"]
	sockets := socketsOfHelpers(t, c.helpers())
	reserved, shared := batch["later"].cores(), jailed.cores()
	var crashed string
	c.Await("the crash", func() bool {
		crashed = c.AwaitAllocs(1, "crashed", "pending")[0].ID
		state := c.TaskState(crashed, "main")
		return state != nil && state.Restarts == 1
	})
	c.takeover()
	agent.Stop()
	for _, name := range []string{"unattended", "starved"} {
		batch[name].open("end")
		c.Await("the end of "+name, func() bool { return !batch[name].alive() })
	}

	// The first agent dies in the middle of the adoption.
	counter.open("count")
	c.swap(agent)
	c.Await("an adoption", func() bool { return len(harness.Traces(counter.alloc[:8]+"-main-")) > 0 })
	agent.Restart()
	c.Await("the end of upstream's helpers", func() bool { return len(c.helpers()) == 0 })
	counter.awaitNextLogFile()
	counter.open("enough")
	counter.awaitFile("local/total")
	c.awaitTakenOver()
	for _, socket := range sockets {
		test.FileNotExists(t, socket)
	}
	batch["unattended"].checkExit(7)
	test.Eq(t, "true", batch["starved"].checkExit(137).Details["oom_killed"])
	test.Eq(t, []string{reserved, shared}, []string{batch["later"].cores(), jailed.cores()})
	batch["later"].open("end")
	batch["later"].checkExit(0)
	c.Await("the reserved core to be shared", func() bool { return pinned == "" || jailed.cores() != shared })

	// A task that writes while there is no keeper gets no SIGPIPE, and what it wrote is kept.
	c.killAgentAndKeeper(agent)
	batch["alone"].open("end")
	for _, task := range services {
		task.open("ping")
		task.awaitFile("local/pong")
		must.NoError(t, os.Remove(task.dir+"/local/pong"))
		task.awaitFile("local/pong")
	}
	c.Await("the end of alone", func() bool { return !batch["alone"].alive() })
	agent.Start()
	c.awaitTakenOver()
	batch["alone"].checkExit(3)
	for _, name := range []string{"unattended", "alone"} {
		text, _ := batch[name].log("stdout")
		test.Eq(t, "last words\n", string(text))
	}
	for name, task := range services {
		must.True(t, task.alive(), must.Sprint(name))
		test.Zero(t, c.TaskState(task.alloc, "main").Restarts)
	}
	counter.checkCount()

	c.MustRun("alloc", "signal", "-s", "HUP", counter.alloc)
	counter.awaitFile("local/signal")
	test.Eq(t, "65534 "+quiet.alloc, quiet.run("echo $(busybox id -u) $NOMAD_ALLOC_ID"))
	const inside = "echo $(busybox id -u) $(busybox cat /local/runs /system/version /system/template /system/own /etc/shadow) $(busybox head -c12 /proc/1/cmdline)"
	test.Eq(t, "65534 run old rendered written /bin/busybox", jailed.run(inside))
	test.StrContains(t, jailed.run("busybox cat /proc/self/cgroup"), jailed.alloc+".main")
	c.Await("the usage of jailed", func() bool {
		usage, err := c.API().Allocations().Stats(&api.Allocation{ID: jailed.alloc}, nil)
		return err == nil && usage.Tasks["main"] != nil && usage.Tasks["main"].ResourceUsage.MemoryStats.Usage > 0
	})

	// After a crash, the task sees the host's present files and its own.
	must.NoError(t, os.WriteFile(host+"/next", []byte("new\n"), 0o644))
	must.NoError(t, os.Rename(host+"/next", host+"/version"))
	must.NoError(t, syscall.Kill(jailed.pid, syscall.SIGKILL))
	c.Await("the restart of jailed", func() bool {
		state := c.TaskState(jailed.alloc, "main")
		return state.Restarts == 1 && state.State == "running" && jailed.awaitFile("local/runs") == "run\nrun"
	})
	test.Eq(t, "65534 run run new rendered written /bin/busybox", jailed.run(inside))

	services["crashed"] = &nativeTask{c: c, job: "crashed", alloc: crashed}
	for _, task := range services {
		task.stop()
	}
	for _, task := range batch {
		task.awaitGone()
	}
}

// Such an agent has no cgroups, and such a kernel tells only a parent how a process ended.
func TestNativeTasksOfAnOrdinaryUserOnAnOldKernel(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	harness.RequireProgram(t, "busybox")
	upstream := harness.Upstream(t)
	c := &cluster{harness.New(t, harness.Layout{Combined: 1}), t, upstream}
	agent := c.Agents[0]
	as := func(name, binary string) string {
		// Its directory may be closed to others, so it is passed as a descriptor.
		script := c.File(name, fmt.Sprintf("#!/bin/sh\nexec setarch --uname-2.6 setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/9 \"$@\" 9<%q\n", binary))
		must.NoError(t, os.Chmod(script, 0o755))
		return script
	}
	must.NoError(t, os.Chown(agent.Dir, 65534, 65534))
	agent.Env, agent.Binary = []string{"TMPDIR=" + agent.Dir}, as("upstream", upstream)
	agent.Start()
	c.AwaitReady()
	daemon := c.runNative(agent, "service", map[string]string{"daemon": harness.ShellTask("(setsid sleep 1000 &); " + idling)})["daemon"]
	batch := c.runNative(agent, "batch", map[string]string{
		"later": noLogs + harness.ShellTask("sleep 1000 & "+atGate("end")+"exit 5"),
		"alone": harness.ShellTask(atGate("end") + "exit 0"),
	})
	sockets := socketsOfHelpers(t, c.helpers())
	c.takeover()
	c.restartAs(as("drover", c.Binary), c.Agents)
	c.awaitTakenOver()
	c.Await("only the executors to be left", func() bool { return len(c.helpers()) == 3 })
	batch["later"].open("end")
	batch["later"].checkExit(5)

	c.killAgentAndKeeper(agent)
	batch["alone"].open("end")
	c.Await("the end of alone", func() bool { return !batch["alone"].alive() })
	agent.Start()
	c.awaitTakenOver()
	batch["alone"].checkExit(0)

	must.True(t, daemon.alive())
	daemon.stop()
	c.Await("the end of the executors", func() bool { return len(c.helpers()) == 0 })
	for _, socket := range sockets {
		test.FileNotExists(t, socket)
	}
	batch["later"].awaitGone()
}
