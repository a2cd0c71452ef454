package migration

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// unplaceableJobStaysHeld is a step of TestMoveFromUpstream. No node is in the job's pool.
func unplaceableJobStaysHeld(m *move) {
	m.t.Log("a job that cannot be placed is named before the old copy stops, and stays held after")
	const id, waiting = "shop/front-end", `waiting job team-1/shop/front-end: ...cannot place group "g"`
	m.report(2, "release", "-namespace", "team-1", "-dry-run", id).has(waiting)
	m.report(2, "release", "-namespace", "team-1", "-dry-run", "-overlap", id).has(waiting)
	value(m.from.API().Jobs().Deregister(id, false, &api.WriteOptions{Namespace: "team-1"}))
	m.report(2, "release", "-namespace", "team-1", id).has(waiting)
	m.report(2, "release", "-namespace", "team-1", "-without-source", id).has(waiting)
	test.True(m.t, *value(m.to.API().Jobs().Info(id, in("team-1"))).Stop)
}

func stopAndWait(c *harness.Cluster, id string) {
	stop(c, id)
	c.Await(id+" to end", func() bool {
		return !slices.ContainsFunc(value(c.API().Jobs().Allocations(id, true, nil)), func(a *api.AllocationListStub) bool {
			return a.ClientStatus == api.AllocClientStatusPending || a.ClientStatus == api.AllocClientStatusRunning
		})
	})
}

// wayBack returns the commands that the docs give for the old cluster.
func wayBack(t *testing.T) (commands []string) {
	page, err := os.ReadFile("../../docs/guides/side-by-side.md")
	must.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## The way back")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile(`(?m)^ +nomad (.+)$`).FindAllStringSubmatch(section, -1) {
		commands = append(commands, match[1])
	}
	must.SliceNotEmpty(t, commands)
	return commands
}

// goBackAndMoveAgain is a step of TestMoveFromUpstream, after "web" was released.
func goBackAndMoveAgain(m *move) {
	t, from, to := m.t, m.from, m.to
	t.Log("the way back, as the docs have it, to a node that was drained for its move")
	node := from.Clients()[0].AwaitNode(api.NodeStatusReady).ID
	done(from.API().Nodes().UpdateDrain(node, &api.DrainSpec{Deadline: -1}, false, nil))
	from.Await("the drain", func() bool { return !value(from.API().Nodes().Info(node, nil)).Drain })
	to.MustRun("job", "stop", "web")
	m.report(2, "release", "web").has("refused job default/web: ...job start")
	filled := strings.NewReplacer("NODE_ID", node, "VERSION", fmt.Sprint(*job(from, "web").Version-1))
	for _, command := range wayBack(t) {
		from.MustRun(strings.Fields(filled.Replace(command))...)
	}
	from.AwaitAllocs(3, "web", "running")

	t.Log("the second move")
	m.report(2, "import").has("updated job default/web: held again")
	must.NoError(t, to.API().System().GarbageCollect())
	m.report(2, "import").has("unchanged job default/web: held")
	m.report(2, "release", "web").has("waiting job default/web: it is not stopped")
	stopAndWait(from, "web")
	m.report(0, "release", "-all").counts(1, "released").has("released job default/web")
	to.AwaitAllocs(3, "web", "running")
	test.True(t, *job(to, "web").TaskGroups[0].Scaling.Enabled)

	t.Log("a third, with no import in between, after the target has purged the job")
	stopAndWait(to, "web")
	value(to.API().Jobs().Deregister("web", true, nil))
	value(from.API().Jobs().Revert("web", 1, nil, nil, "", ""))
	from.AwaitAllocs(2, "web", "running")
	stopAndWait(from, "web")
	m.report(0, "release", "-dry-run", "web").has("released job default/web")
	m.report(0, "release", "web").has("released job default/web").counts(2, "created version tag")
	to.AwaitAllocs(2, "web", "running")
}

// revertToCopiedTag is a step of TestMoveFromUpstream.
func revertToCopiedTag(m *move) {
	t, to := m.t, m.to
	t.Log("a copied tag can be reverted to")
	to.MustRun("job", "revert", "-detach", "web", "single")
	web := job(to, "web")
	test.False(t, *web.Stop)
	test.Eq(t, 1, *web.TaskGroups[0].Count)
	test.Eq(t, 2, *value(to.API().Jobs().VersionByTag("web", "double", nil)).TaskGroups[0].Count)
}

func TestReleaseReportsWhatWillNotRun(t *testing.T) {
	defer failOnError(t)
	m := betweenDrovers(t)
	from, to := m.from, m.to
	port := fmt.Sprintf("network {\nport \"p\" { static = %d }\n}", harness.Port())
	for _, id := range []string{"a", "b"} {
		from.Submit(harness.OneTask(id, "service", port, to.Probe(harness.Probe{Name: id})))
	}
	from.Submit("job \"agent\" {\ntype = \"system\"\ntask \"main\" {\n" + to.Probe(harness.Probe{Name: "agent"}) + "\n}\n}")
	from.Submit(idleJob("dormant", 0))
	done(from.API().Jobs().TagVersion("a", 0, "good", "", nil))
	stop(from, "dormant")
	m.run(0, "import")
	m.report(2, "release", "-overlap", "agent").has("waiting job default/agent: the target cannot place")

	t.Log("a tag that moves on the source moves on the target, and the job stays held")
	for _, count := range []int{0, 1} {
		next := job(from, "a")
		next.TaskGroups[0].Count = &count
		value(from.API().Jobs().Register(next, nil))
	}
	done(from.API().Jobs().UntagVersion("a", "good", nil))
	done(from.API().Jobs().TagVersion("a", 1, "good", "", nil))
	m.report(0, "import").has("updated version tag default/a@good")
	m.report(0, "import").has("unchanged job default/a: held")
	test.Eq(t, 0, *value(to.API().Jobs().VersionByTag("a", "good", nil)).TaskGroups[0].Count)
	past := map[string]*api.Job{"Job": job(to, "a")}
	submitter := &api.WriteOptions{AuthToken: to.Token("submitter", `namespace "default" { policy = "write" }`).SecretID}
	_, err := to.API().Raw().Write("/v1/job/a/versions/forged/tag", past, nil, submitter)
	test.ErrorContains(t, err, "403")

	t.Log("two jobs want one port, one is new, and one was started after the import")
	to.AddClient("")
	m.report(2, "release", "-all", "-overlap", "-dry-run").has("waiting node pool default: ...not all together")
	from.Submit(idleJob("new", 0))
	from.Submit(idleJob("dormant", 0))
	stop(from, "dormant")
	putVariable(from, "default", "shared", "1")
	m.report(2, "release", "-all", "-overlap").counts(3, "released").has(
		"released job default/a", "waiting job default/b: the target cannot place", "released job default/dormant",
		"waiting job default/new: it has not been imported", "warning variable default/shared")
	test.True(t, *job(to, "b").Stop)
	_, err = to.API().Raw().Write("/v1/job/a/versions/late/tag", past, nil, nil)
	test.ErrorContains(t, err, "must be stopped")

	t.Log("a job that overlapped and is now stopped on both sides starts only by name")
	stop(from, "a")
	stopAndWait(to, "a")
	m.report(2, "release", "-all").has("waiting job default/a: ...neither cluster")
	m.report(0, "release", "a").has("released job default/a")
	to.AwaitAllocs(1, "a", "running")

	t.Log("a job that has gone back keeps the target's edit, unless the source has one too")
	for _, id := range []string{"a", "dormant"} {
		edited := job(to, id)
		edited.Meta = map[string]string{"edited": "yes"}
		value(to.API().Jobs().Register(edited, nil))
		stop(to, id)
	}
	from.MustRun("job", "start", "-detach", "a")
	from.Submit(idleJob("dormant", 1))
	m.report(2, "import").has("kept job default/a: held again", "conflict job default/dormant")
	test.Eq(t, "yes", job(to, "a").Meta["edited"])
	value(to.API().Jobs().Deregister("dormant", true, nil))
	m.report(0, "import").has("created job default/dormant: held again")
}
