//go:build regression

package takeover

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// sleepers lists the processes of tasks that end in "sleep SECONDS".
func sleepers(seconds int) (pids []int) {
	for _, p := range harness.Processes() {
		if n := len(p.Args); n >= 2 && p.Args[n-2] == "sleep" && p.Args[n-1] == fmt.Sprint(seconds) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// awaitSleepers waits for exactly so many, and fails at one more.
func (c *cluster) awaitSleepers(seconds, n int) (pids []int) {
	c.t.Helper()
	c.Await(fmt.Sprintf("%d tasks", n), func() bool {
		pids = sleepers(seconds)
		must.LessEq(c.t, n, len(pids), must.Sprint("a task runs twice"))
		return len(pids) == n
	})
	return pids
}

func TestRollbackAndASecondTakeover(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	const seconds = 7001
	engine := harness.Docker(t)
	c := startUpstream(t, harness.Layout{Servers: 1, Clients: 1, ACLs: true, Config: engine.Config("") + busyboxChroot,
		ClientConfig: "client { gc_max_allocs = 1 }"})
	script := fmt.Sprintf(`echo $(busybox cat $NOMAD_SECRETS_DIR/word) >> $NOMAD_ALLOC_DIR/data/starts; exec busybox sleep %d`, seconds)
	const template = `
		template {
			data        = "{{ with nomadVar \"nomad/jobs\" }}{{ .word }}{{ end }}"
			destination = "secrets/word"
			change_mode = "noop"
		}`
	c.MustRun("var", "put", "nomad/jobs", "word=old")
	c.MustRun("var", "put", "doomed", "a=b")
	revoked := c.Token("reader", `node { policy = "read" }`)
	jobs := map[string]string{"raw": busyboxTask("raw_exec", script), "jailed": busyboxTask("exec", script), "container": engine.Task(script, "")}
	for name, task := range jobs {
		c.Submit(harness.OneTask(name, "service", "", task+template))
	}
	starts := map[string]string{}
	for name := range jobs {
		starts[name] = filepath.Join(c.Clients()[0].DataDir(), "alloc", c.AwaitAllocs(1, name, "running")[0].ID, "alloc", "data", "starts")
	}
	c.awaitSleepers(seconds, 3)
	c.takeOverAll()
	test.StrContains(t, c.migrate(c.Server(), "rollback", "-dry-run").Stdout, "Nothing that was written since the takeover would be lost")

	// Upstream will come back to an allocation that Drover has replaced and collected.
	c.Submit(harness.OneTask("jailed", "service", "", jobs["jailed"]+template+"\nenv { NEW = 1 }"))
	c.Await("the directory of the replaced allocation to go", func() bool {
		must.NoError(t, c.API().System().GarbageCollect())
		_, err := os.Stat(strings.TrimSuffix(starts["jailed"], "/alloc/data/starts"))
		return err != nil
	})
	first := c.awaitSleepers(seconds, 3)

	c.MustRun("var", "put", "-force", "nomad/jobs", "word=new")
	c.MustRun("var", "purge", "doomed")
	c.MustRun("acl", "token", "delete", revoked.AccessorID)
	c.Submit(harness.OneTask("later", "service", "", busyboxTask("raw_exec", script)))
	c.awaitSleepers(seconds, 4)
	plan := c.migrate(c.Server(), "rollback", "-dry-run").Stdout
	for _, line := range []string{
		"stops 4 allocations", "job default/later: it was made after", "job default/jailed: its changes", "variable default/nomad/jobs: its changes",
		"variable default/doomed: it was deleted", "token " + revoked.AccessorID + ": it was deleted",
	} {
		test.StrContains(t, plan, line)
	}
	test.Eq(t, 5, strings.Count(plan, "\nlost "), test.Sprint(plan))
	c.migrate(c.Server(), "rollback") // nobody answers its question
	must.SliceContainsSubset(t, sleepers(seconds), first)

	result := c.migrate(c.Server(), "rollback", "-yes")
	must.Zero(t, result.Code, must.Sprint(result))
	must.SliceEmpty(t, sleepers(seconds))
	c.Clients()[0].Restart()
	c.MustRun("system", "gc")

	c.swapBack(c.Servers()...)
	c.Leader()
	c.swapBack(c.Clients()...)
	second := c.awaitSleepers(seconds, 3)
	for name, path := range starts {
		text, err := os.ReadFile(path)
		must.NoError(t, err)
		want := "old\nold\n"
		if name == "jailed" {
			want = "old\n"
		}
		test.Eq(t, want, string(text), test.Sprint(name))
	}
	mounts, err := os.ReadFile("/proc/self/mounts")
	must.NoError(t, err)
	for name, path := range starts {
		test.StrContains(t, string(mounts), strings.TrimSuffix(path, "alloc/data/starts")+"main/secrets tmpfs", test.Sprint(name))
	}
	c.MustRun("var", "put", "between", "a=b")

	// Without a new takeover, Drover must not go on from either state.
	c.swap(c.Server())
	test.NonZero(t, c.Server().Wait())
	test.StrContains(t, c.Server().Log(), "takeover")
	c.swapBack(c.Server())
	c.Leader()

	c.takeOverAll()
	c.Await("upstream's helpers to go", func() bool { return len(c.helpers()) == 0 })
	test.SliceContainsAll(t, second, sleepers(seconds))
	c.MustRun("var", "get", "between")
	test.NonZero(t, c.Run("job", "status", "later").Code)
	for name := range jobs {
		c.MustRun("job", "stop", name)
	}
	test.SliceEmpty(t, sleepers(seconds))
}

func TestRollbackCanBeCancelled(t *testing.T) {
	t.Parallel()
	const seconds = 7002
	c := startUpstream(t, harness.Layout{Combined: 1})
	c.Submit(harness.OneTask("web", "service", "", busyboxTask("raw_exec", fmt.Sprint("exec busybox sleep ", seconds))))
	c.awaitSleepers(seconds, 1)
	c.takeOverAll()
	must.Zero(t, c.migrate(c.Server(), "rollback", "-yes").Code)
	must.SliceEmpty(t, sleepers(seconds))
	c.Server().Restart()
	c.AwaitReady()
	test.StrContains(t, c.MustRun("migrate", "status").Stdout, "nomad migrate rollback")
	c.MustRun("migrate", "rollback", "-cancel")
	c.awaitSleepers(seconds, 1)
}

// The first of several servers has adopted its node's tasks, and has no leader to ask.
func TestRollbackOfOneMachine(t *testing.T) {
	t.Parallel()
	const seconds = 7003
	c := startUpstream(t, harness.Layout{Combined: 3})
	c.Submit(harness.OneTask("everywhere", "service", "count = 3\nconstraint { distinct_hosts = true }",
		busyboxTask("raw_exec", fmt.Sprint("exec busybox sleep ", seconds))))
	before := c.awaitSleepers(seconds, 3)
	c.AwaitAllocs(3, "everywhere", "running")
	c.takeover()
	helpers, first := len(c.helpers()), c.Agents[2]
	c.swap(first)
	c.Await("its tasks to be adopted", func() bool { return len(c.helpers()) == helpers*2/3 })
	test.StrContains(t, c.migrate(first, "rollback", "-local", "-yes").Stderr, "another agent")
	must.SliceContainsAll(t, before, sleepers(seconds))

	first.Kill()
	result := c.migrate(first, "rollback", "-local", "-yes")
	must.Zero(t, result.Code, must.Sprint(result))
	others := sleepers(seconds)
	must.Len(t, 2, others)
	c.swapBack(first)
	c.Await("the takeover to be undone", func() bool { return c.Run("migrate", "rollback").Code == 0 })
	after := c.awaitSleepers(seconds, 3)
	test.False(t, slices.ContainsFunc(others, func(pid int) bool { return !slices.Contains(after, pid) }))
	test.Positive(t, c.schedulers())
}
