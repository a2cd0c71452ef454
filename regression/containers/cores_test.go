package containers

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func parseCores(list string) (cores []int) {
	for span := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		ends := strings.Split(span, "-")
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[len(ends)-1])
		for core := first; core <= last; core++ {
			cores = append(cores, core)
		}
	}
	return cores
}

func TestOtherTasksKeepOffReservedCores(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("needs two cores")
	}
	harness.RequireRoot(t)
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		n := startNode(t, engine, "")
		const show = "grep Cpus_allowed_list /proc/self/status | cut -f2"
		const script = show + "; trap exit INT TERM; sleep 600 & wait"
		allocs := map[string]string{}
		run := func(name, task string) (atFirst []int) {
			n.Submit(harness.OneTask(name, "service", "", task))
			allocs[name] = n.await(name, "running")
			n.Await("its output", func() bool { return strings.HasSuffix(n.logs(allocs[name]), "\n") })
			return parseCores(n.logs(allocs[name]))
		}
		// It also shows that a change of cores has left the task its devices.
		coresOf := func(name string) []int {
			return parseCores(n.MustRun("alloc", "exec", "-i=false", "-t=false", allocs[name], "/bin/sh", "-c", "head -c1 /dev/zero >/dev/null && "+show).Stdout)
		}
		all := run("container", engine.Task(script, ""))
		must.Eq(t, all, run("exec", strings.Replace(harness.ShellTask(script), "raw_exec", "exec", 1)))
		reserved := run("reserving", "resources { cores = 1 }\n"+engine.Task(script, ""))
		must.Len(t, 1, reserved)
		rest := slices.DeleteFunc(slices.Clone(all), func(core int) bool { return core == reserved[0] })
		must.Eq(t, rest, coresOf("container"))
		must.Eq(t, rest, coresOf("exec"))

		n.Server().Restart()
		n.AwaitReady()
		must.Eq(t, rest, run("later", engine.Task(script, "")))
		must.Eq(t, rest, run("raw", harness.ShellTask(script)))
		must.Eq(t, reserved, coresOf("reserving"))

		n.MustRun("job", "stop", "reserving")
		for _, name := range []string{"container", "exec", "later", "raw"} {
			n.Await(name+" to have every core again", func() bool { return slices.Equal(all, coresOf(name)) })
		}
	})
}
