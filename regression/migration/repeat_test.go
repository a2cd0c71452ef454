package migration

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// betweenDrovers needs no other binary. Neither cluster has a node yet.
func betweenDrovers(t *testing.T) *move {
	t.Parallel()
	layout := harness.Layout{Servers: 1, ACLs: true}
	return newMove(t, harness.Start(t, layout), harness.Start(t, layout))
}

func TestRepeatKeepsWhatTheTargetChanged(t *testing.T) {
	defer failOnError(t)
	m := betweenDrovers(t)
	from, to := m.from, m.to
	for _, name := range []string{"source", "target", "both", "deleted", "dropped", "foreign"} {
		putVariable(from, "default", name, "1")
		from.Submit(idleJob(name, 1))
	}
	from.Submit(idleJob("started", 1))
	putVariable(to, "default", "foreign", "theirs")
	to.Submit(idleJob("foreign", 9))
	revoked, kept := from.Token("revoked", `node { policy = "read" }`), from.Token("kept", `node { policy = "read" }`)
	namesake := from.Token("namesake", `node { policy = "read" }`)
	to.Token("namesake", `node { policy = "write" }`)

	to.Await("its scheduler to rest", func() bool {
		return len(value(to.API().Evaluations().List(&api.QueryOptions{Filter: `Status == "pending"`}))) == 0
	})
	before := raftIndex(to)
	m.run(2, "import", "-dry-run")
	must.Eq(t, before, raftIndex(to))
	m.report(2, "import").counts(3, "conflict").has("waiting token " + namesake.AccessorID + ": it needs the policy namesake")
	before = raftIndex(to)
	m.run(2, "import")
	must.Eq(t, before, raftIndex(to))

	scale := func(c *harness.Cluster, id string, count int) {
		value(c.API().Jobs().Scale(id, "g", &count, "", false, nil, nil))
	}
	for _, name := range []string{"source", "both"} {
		putVariable(from, "default", name, "2")
		scale(from, name, 2)
	}
	for _, name := range []string{"target", "both"} {
		putVariable(to, "default", name, "3")
		scale(to, name, 3)
	}
	for name, c := range map[string]*harness.Cluster{"deleted": to, "dropped": from} {
		done(c.API().Variables().Delete(name, nil))
		value(c.API().Jobs().Deregister(name, true, nil))
	}
	done(from.API().ACLTokens().Delete(revoked.AccessorID, nil))
	done(to.API().ACLTokens().Delete(kept.AccessorID, nil))
	to.MustRun("job", "start", "-detach", "started")
	scale(from, "started", 4)
	stop(from, "target")

	r := m.report(2, "import").has("gone token "+revoked.AccessorID, "kept token "+kept.AccessorID, "gone variable default/dropped", "warning job default/dropped", "kept job default/started")
	for name, verdict := range map[string]string{"source": "updated", "target": "kept", "both": "conflict", "deleted": "kept", "foreign": "conflict"} {
		r.has(verdict+" variable default/"+name, verdict+" job default/"+name)
	}
	for name, want := range map[string]int{"source": 2, "target": 3, "both": 3, "dropped": 1} {
		test.Eq(t, fmt.Sprint(want), variable(to, "default", name))
		test.Eq(t, want, *job(to, name).TaskGroups[0].Count)
		test.True(t, *job(to, name).Stop)
	}
	test.Eq(t, "theirs", variable(to, "default", "foreign"))
	test.False(t, *job(to, "started").Stop || *job(to, "foreign").Stop)
	test.Eq(t, 1, *job(to, "started").TaskGroups[0].Count)

	t.Log("a release takes the target's edit along, and stops at a conflict")
	stop(from, "both")
	m.report(2, "release", "target").has("waiting job default/target: the target cannot place")
	to.AddClient("")
	m.report(2, "release", "-all").has("released job default/target", "conflict job default/both", "waiting job default/source", "waiting job default/dropped: the source no longer has it")
	test.True(t, *job(to, "dropped").Stop)
	m.report(0, "release", "-without-source", "dropped").has("released job default/dropped")
	test.Eq(t, 3, *job(to, "target").TaskGroups[0].Count)
	m.report(0, "release", "-without-source", "-dry-run", "source").has("released job default/source")
	test.True(t, *job(to, "source").Stop)

	t.Log("a job that was released, stopped and collected does not come back")
	stop(to, "target")
	to.Await("its collection", func() bool {
		must.NoError(t, to.API().System().GarbageCollect())
		return len(value(to.API().Jobs().PrefixList("target"))) == 0
	})
	m.report(2, "import").has("kept job default/target: it was deleted")
	m.report(0, "release", "target").has("unchanged job default/target")
	test.SliceEmpty(t, value(to.API().Jobs().PrefixList("target")))
}

// Each run makes one write and is cut off at the next, so every point between two writes is met.
func TestImportResumesAfterEveryWrite(t *testing.T) {
	defer failOnError(t)
	m := betweenDrovers(t)
	done(m.from.API().Namespaces().Register(&api.Namespace{Name: "team"}, nil))
	putVariable(m.from, "team", "db", "1")
	token := m.from.Token("reader", `node { policy = "read" }`)
	m.from.Submit(idleJob("web", 2))

	var writes atomic.Int64
	flaky := proxy(t, m.to, func(r *http.Request) bool {
		return r.Method == http.MethodGet || r.URL.Path == "/v1/validate/job" || strings.HasSuffix(r.URL.Path, "/plan") || writes.Add(1) == 1
	})
	untilDone := func(args ...string) (runs int) {
		for code := 1; code != 0; runs++ {
			writes.Store(0)
			result := m.spawn(args...).Wait()
			code = result.Code
			must.True(t, code <= 1 && runs < 50, must.Sprint(result))
		}
		return runs
	}
	must.Greater(t, 10, untilDone("import", "-address", flaky))
	must.NoError(t, m.to.API().System().GarbageCollect())
	m.report(0, "import").counts(0, "created").counts(0, "updated").counts(0, "kept")
	must.Eq(t, "1", variable(m.to, "team", "db"))
	must.Eq(t, token.AccessorID, value(m.to.API().ACLTokens().Self(&api.QueryOptions{AuthToken: token.SecretID})).AccessorID)
	must.Eq(t, 0, *job(m.to, "web").Version)
	must.True(t, *job(m.to, "web").Stop)

	stop(m.from, "web")
	m.to.AddClient("")
	must.Greater(t, 1, untilDone("release", "-address", flaky, "web"))
	versions, _, _, err := m.to.API().Jobs().Versions("web", false, nil)
	must.NoError(t, err)
	must.Len(t, 2, versions)
	must.False(t, *versions[0].Stop)
	must.Nil(t, versions[1].VersionTag)

	t.Log("back, and over again with a tag")
	stop(m.to, "web")
	m.from.Submit(idleJob("web", 3))
	done(m.from.API().Jobs().TagVersion("web", 0, "first", "", nil))
	must.Greater(t, 3, untilDone("import", "-address", flaky))
	m.report(0, "import").has("unchanged job default/web: held", "unchanged version tag default/web@first")
	must.Eq(t, 3, *job(m.to, "web").TaskGroups[0].Count)
	must.True(t, *job(m.to, "web").Stop)

	t.Log("Ctrl-C")
	asked := make(chan struct{}, 1)
	command := m.spawn("import", "-address", proxy(t, m.to, func(r *http.Request) bool {
		asked <- struct{}{}
		<-r.Context().Done()
		return false
	}))
	<-asked
	command.Signal(os.Interrupt)
	must.Eq(t, 1, command.Wait().Code)
	must.StrContains(t, command.Output(), "Repeat the command")
}

func TestWrongClustersAreRefused(t *testing.T) {
	defer failOnError(t)
	m := betweenDrovers(t)
	other := harness.Start(t, harness.Layout{Servers: 1})
	weak := m.to.Token("weak", `node { policy = "read" }`).SecretID
	m.secrets = append(m.secrets, weak)
	m.run(0, "import")
	before := raftIndex(m.to)
	for want, args := range map[string][]string{
		"are the same cluster":                 {"import", "-source-address", proxy(t, m.to, func(*http.Request) bool { return true })},
		"imported from another cluster":        {"import", "-source-address", other.Server().URL()},
		"ACLs on and the target has not":       {"import", "-address", other.Server().URL()},
		"the target needs a management token":  {"import", "-token", weak},
		"the source gave no usable answer":     {"import", "-source-address", fmt.Sprint("http://user:", password, "@127.0.0.1:", harness.Port())},
		"-source-address or NOMAD_SOURCE_ADDR": {"import", "-source-address", ""},
		"-source-token-file: no such file":     {"import", "-source-token-file", weak},
		"a token's secret ID and nothing else": {"import", "-source-token-file", m.to.File("table", "Secret ID = "+weak)},
		"takes no -namespace":                  {"import", "-namespace", "team"},
		`no job "web" was imported`:            {"release", "web"},
		"either -all or the IDs":               {"release"},
	} {
		test.StrContains(t, m.run(1, args...).Stderr, want)
	}
	// The target's token is not lent to the source.
	m.env = append(m.env, "NOMAD_SOURCE_TOKEN=")
	test.StrContains(t, m.run(1, "import").Stderr, "the source needs a management token")
	must.Eq(t, before, raftIndex(m.to))
}
