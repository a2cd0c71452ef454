package limits

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/jobspec/objects"
	"github.com/drover/drover/model"
)

// times repeats a text, with a number in place of each #.
func times(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)) + "\n")
	}
	return all.String()
}

func task(name, extra string) string {
	return `task "` + name + `" {
		driver = "raw_exec"
		config { command = "true" }
		` + extra + "\n}\n"
}

func group(name, extra string) string { return `group "` + name + "\" {\n" + extra + "\n}\n" }

var webGroup = `count = 3
	network {
		port "http" {}
	}
	service {
		name     = "web"
		provider = "nomad"
		port     = "http"
	}
	` + task("web", "env {\n"+times(10, `KEY_# = "value"`)+"}\n"+template(10)) + task("logs", "")

func template(lines int) string {
	return "template {\ndestination = \"local/a\"\ndata = <<EOF\n" + times(lines, `key_# = {{ env "KEY_#" }}`) + "EOF\n}\n"
}

// shapes are the ways in which a job grows. At 1, each is a large job of the usual kind.
var shapes = []struct {
	name string
	body func(scale int) string
}{
	{"groups", func(n int) string { return times(5*n, group("g#", webGroup)) }},
	{"dynamic", func(n int) string {
		return fmt.Sprintf("dynamic \"group\" {\nfor_each = range(%d)\nlabels = [\"g${group.key}\"]\ncontent {\n%s}\n}\n", 5*n, webGroup)
	}},
	{"tasks", func(n int) string { return group("g", times(10*n, task("t#", ""))) }},
	{"count", func(n int) string { return group("g", fmt.Sprintf("count = %d\n", 50*n)+task("t", "")) }},
	{"env", func(n int) string { return group("g", task("t", "env {\n"+times(100*n, `KEY_# = "value"`)+"}")) }},
	{"ports", func(n int) string { return group("g", "network {\n"+times(20*n, `port "p#" {}`)+"}\n"+task("t", "")) }},
	{"constraints", func(n int) string {
		return times(10*n, "constraint {\nattribute = \"${meta.rack}\"\nregexp = \"r1|r#\"\n}") + group("g", task("t", ""))
	}},
	{"template", func(n int) string { return group("g", task("t", template(100*n))) }},
}

// stages each prepare for a job file, and return the work that is measured.
var stages = []struct {
	name    string
	prepare func(t testing.TB, src []byte) func()
}{
	{"parse", func(t testing.TB, src []byte) func() {
		return func() {
			_, err := jobspec.Parse(src, jobspec.Options{})
			must.NoError(t, err)
		}
	}},
	{"admit", func(t testing.TB, src []byte) func() {
		spec := admitted(t, src)
		return func() {
			_, err := admit.Job(spec, admit.Options{})
			must.NoError(t, err)
		}
	}},
	{"plan", func(t testing.TB, src []byte) func() {
		c, spec := newCluster(t, 0), admitted(t, src)
		_, err := c.register(model.Copy(spec))
		must.NoError(t, err)
		for _, g := range spec.TaskGroups {
			g.Tasks[0].User = "other"
		}
		return func() { must.Eq(t, "Edited", c.plan(spec).Type) }
	}},
	{"register", func(t testing.TB, src []byte) func() {
		spec := admitted(t, src)
		return func() {
			allocs, err := newCluster(t, 0).register(spec)
			must.NoError(t, err)
			must.Len(t, len(spec.TaskGroups)**spec.TaskGroups[0].Count, allocs)
		}
	}},
}

// eachWork visits all that is measured. Its scale says how many times the usual size the input has.
func eachWork(visit func(name string, prepare func(t testing.TB, scale int) func())) {
	for _, shape := range shapes {
		for _, stage := range stages {
			visit(shape.name+"/"+stage.name, func(t testing.TB, scale int) func() {
				return stage.prepare(t, []byte("job \"j\" {\n"+shape.body(scale)+"}"))
			})
		}
	}
	visit("policy/parse", func(t testing.TB, scale int) func() {
		src := times(50*scale, `namespace "n#-*" { policy = "write" }`)
		return func() {
			rules, err := acl.Parse(src)
			must.NoError(t, err)
			acl.Combine(rules)
		}
	})
	visit("spec/parse", func(t testing.TB, scale int) func() {
		src := []byte("items {\n" + times(100*scale, `key_# = "value"`) + "}")
		return func() {
			_, err := objects.ParseVariable("f", src)
			must.NoError(t, err)
		}
	})
}

// cpuTime says more than the clock does on a busy machine.
func cpuTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	must.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkScaling(b *testing.B) {
	eachWork(func(name string, prepare func(testing.TB, int) func()) {
		for _, scale := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/x%d", name, scale), func(b *testing.B) {
				b.ReportAllocs()
				work := prepare(b, scale)
				before := cpuTime(b)
				for b.Loop() {
					work()
				}
				b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	})
}

// Unlike time, the bytes that a piece of work allocates do not depend on the machine's load.
func TestMemoryGrowsInStep(t *testing.T) {
	allocated := func(work func()) float64 {
		work() // for what is set up once
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	eachWork(func(name string, prepare func(testing.TB, int) func()) {
		// Slices and maps grow in leaps, which leaves linear work at up to twice its share.
		test.Less(t, 20, allocated(prepare(t, 10))/allocated(prepare(t, 1)), test.Sprint(name))
	})
}

func TestMostPortsArePlaced(t *testing.T) {
	const most = 10_000
	spec := admitted(t, []byte("job j {\n"+group("g", "network {\n"+times(most, `port "p#" {}`)+"}\n"+task("t", ""))+"}"))
	allocs, err := newCluster(t, 0).register(spec)
	must.NoError(t, err)
	must.Len(t, 1, allocs)
	numbers := map[int]bool{}
	for _, port := range allocs[0].Resources.Ports {
		numbers[port.Value] = true
	}
	must.Eq(t, most, len(numbers))
}
