package snapshots

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// expected matches what may differ, as "ROUTE FIELD".
var expected = regexp.MustCompile(strings.Join([]string{
	// Drover shows these differently for its own objects too.
	`\.(Hash|WaitingFor|Released|DrainWave|SigningKeyID|NodeIdentityTTL)$`, `\.RulesJSON\.`, `^/v1/acl/tokens .*\.Roles\[.*\.Name$`,
	`\.Services\[.*\]\.Namespace$`, `\.Scaling\.(Namespace|CreateIndex|ModifyIndex)$`, `^/v1/scaling/policies .*\.ModifyIndex$`,
	`/scale .*\.(Placed|Running|Healthy)$`, `/versions.* \.Versions\[\d+\]\.(Status|Payload)$`,
	`^/v1/node/.* \.(CgroupParent|ComputedClass|IdentitySigningKeyID|LastAllocUpdateIndex|HostNetworks\.inner\.Interface|HostVolumes\.static\.Name)$`,
	`^/v1/node/.* \.(Resources|Reserved|NodeResources\.(Processors|Networks|NodeNetworks))\b`,
	// An allocation shares its version of the job, where upstream has a copy from the time of the placement.
	`^/v1/allocation/.* \.Job\.(ModifyIndex|Status|Stable|VersionTag\..*)$`,
	// Older releases do not update a job's latest version along with the job.
	`/versions.* \.Versions\[0\]\.ModifyIndex$`,
	// These move up to the snapshot's index.
	`/summary.* \.ModifyIndex$`, ` \.Index$`,
}, "|"))

// answers has every value that is not zero, by "ROUTE FIELD".
type answers map[string]string

func (a answers) add(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, element := range value {
			a.add(name+"."+key, element)
		}
	case []any:
		for i, element := range value {
			key := fmt.Sprint(i)
			// Lists of objects come in any order.
			if object, is := element.(map[string]any); is {
				for _, field := range []string{"Label", "Name", "Path", "Alias", "kid", "KeyID", "AccessorID", "ID"} {
					if id, _ := object[field].(string); id != "" && object["Version"] == nil {
						key = id
					}
				}
			}
			a.add(name+"["+key+"]", element)
		}
	case nil:
	default:
		if text := fmt.Sprint(value); !slices.Contains([]string{"", "0", "false", "0001-01-01T00:00:00Z"}, text) {
			a[name] = text
		}
	}
}

func ask(t *testing.T, c *harness.Cluster, routes []string) answers {
	all := answers{}
	for _, route := range routes {
		var answer any
		_, err := c.API().Raw().Query(route, &answer, nil)
		must.NoError(t, err, must.Sprint(route))
		all.add(route+" ", answer)
	}
	return all
}

func (s *source) routes() []string {
	routes := []string{
		"/.well-known/jwks.json", "/v1/operator/keyring/keys", "/v1/operator/scheduler/configuration", "/v1/namespaces", "/v1/node/pools",
		"/v1/acl/policy/team", "/v1/acl/policy/of-web", "/v1/acl/roles", "/v1/acl/tokens", "/v1/acl/token/" + s.reader.AccessorID,
		"/v1/vars?namespace=*", "/v1/var/app/db?namespace=team", "/v1/var/nomad/jobs/web", "/v1/var/leader",
		"/v1/evaluations?namespace=*", "/v1/deployments", "/v1/service/web", "/v1/scaling/policies",
		"/v1/job/web/scale", "/v1/job/web/submission?version=0", "/v1/job/web/submission?version=1",
	}
	list := func(route string) (stubs []struct{ ID, Namespace string }) {
		_, err := s.API().Raw().Query(route+"?namespace=*", &stubs, nil)
		must.NoError(s.t, err)
		return stubs
	}
	for _, job := range list("/v1/jobs") {
		for _, part := range []string{"", "/versions", "/summary"} {
			routes = append(routes, "/v1/job/"+url.PathEscape(job.ID)+part+"?namespace="+job.Namespace)
		}
	}
	for _, kind := range []string{"node", "allocation"} {
		for _, stub := range list("/v1/" + kind + "s") {
			routes = append(routes, "/v1/"+kind+"/"+stub.ID)
		}
	}
	return routes
}

func (s *source) pauseScheduler(c *harness.Cluster, paused bool) {
	config, _, err := c.API().Operator().SchedulerGetConfiguration(nil)
	must.NoError(s.t, err)
	config.SchedulerConfig.PauseEvalBroker = paused
	_, _, err = c.API().Operator().SchedulerSetConfiguration(config.SchedulerConfig, nil)
	must.NoError(s.t, err)
}

func TestRestoreOfUpstreamsSnapshot(t *testing.T) {
	upstream := harness.Upstream(t)
	t.Parallel()
	from := fill(t, upstream, "")
	to := harness.Start(t, harness.Layout{Servers: 1, ACLs: true, ServerConfig: "autopilot { max_trailing_logs = 444 }\nserver { failover_heartbeat_ttl = \"1h\" }"})

	// The pause is restored too, so Drover changes nothing before it is asked.
	from.pauseScheduler(from.Cluster, true)
	// Drover counts afresh, and upstream's running counts can drift.
	must.NoError(t, from.API().System().ReconcileSummaries())
	var routes []string
	var want answers
	var saved []byte
	from.Await("a snapshot with no change around it", func() bool {
		routes = from.routes()
		want, saved = ask(t, from.Cluster, routes), from.save()
		return maps.Equal(want, ask(t, from.Cluster, from.routes()))
	})
	file := []string{to.File("upstream.snap", string(saved))}
	if from.minor < 9 {
		file = append([]string{"-keystore", filepath.Join(from.Server().DataDir(), "server", "keystore")}, file...)
	}
	must.StrContains(t, to.MustRun(append([]string{"operator", "snapshot", "inspect"}, file...)...).Stdout, "allocations")
	to.MustRun(append([]string{"operator", "snapshot", "restore"}, file...)...)

	got := ask(t, to, routes)
	either := maps.Clone(want)
	maps.Copy(either, got)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		// Older releases put this block into every group, and the conversion takes it out.
		oldDefault := from.minor < 10 && strings.HasSuffix(name, "[g].Consul.Cluster") && want[name] == "default" && got[name] == ""
		if want[name] != got[name] && !expected.MatchString(name) && !oldDefault {
			t.Errorf("%s: upstream has %.100q, and Drover %.100q", name, want[name], got[name])
		}
	}
	test.Eq(t, "hunter2", got["/v1/var/app/db?namespace=team .Items.password"])
	autopilot, _, err := to.API().Operator().AutopilotGetConfiguration(nil)
	must.NoError(t, err)
	test.Eq(t, 444, autopilot.MaxTrailingLogs)
	checkCredentials(t, from, to)

	// A snapshot that is refused changes nothing.
	refused := recorded(t, "1.11.3", "refused.snap")
	for command, code := range map[string]int{"inspect": 0, "restore": 1} {
		result := to.Run("operator", "snapshot", command, refused)
		test.Eq(t, code, result.Code)
		test.StrContains(t, result.Output(), `job "virtual"`)
	}
	test.Eq(t, got, ask(t, to, routes))

	// The jobs move on once their old node is given up, and finished work is not done again.
	from.Clients()[0].PowerOff()
	from.pauseScheduler(to, false)
	nodes, _, err := to.API().Nodes().List(nil)
	must.NoError(t, err)
	_, _, err = to.API().Nodes().Purge(nodes[0].ID, nil)
	must.NoError(t, err)
	to.AddClient("")
	for _, id := range []string{"web", "everywhere", "unfinished"} {
		to.AwaitAllocs(1, id, "lost")
		to.AwaitAllocs(1, id, "running")
	}
	to.MustRun("job", "eval", "finished")
	allocs, _, err := to.API().Jobs().Allocations("finished", true, nil)
	must.NoError(t, err)
	test.Len(t, 1, allocs)
}

func recorded(t *testing.T, release, name string) string {
	root, err := harness.RepoRoot()
	must.NoError(t, err)
	return filepath.Join(root, "nomad", "upstream", "testdata", release, name)
}

func TestRestoreOfAnOldBackupWithItsKeystore(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, ACLs: true})
	backup := recorded(t, "1.7.7", "whole.snap")
	result := c.Run("operator", "snapshot", "restore", backup)
	must.Eq(t, 1, result.Code)
	must.StrContains(t, result.Stderr, "-keystore")

	c.MustRun("operator", "snapshot", "restore", "-keystore", recorded(t, "1.7.7", "keystore"), backup)
	test.StrContains(t, c.MustRun("var", "get", "-namespace", "team", "-item", "password", "app/db").Stdout, "hunter2")
	test.StrContains(t, c.MustRun("volume", "status", "-type", "csi", "disk").Stdout, "vol-disk")
	c.Await("the volume's secret to be encrypted", func() bool {
		stream, err := c.API().Operator().Snapshot(nil)
		must.NoError(t, err)
		defer stream.Close()
		unpacker, err := gzip.NewReader(stream)
		must.NoError(t, err)
		plain, err := io.ReadAll(unpacker)
		must.NoError(t, err)
		return !bytes.Contains(plain, []byte("hunter2"))
	})
}

// checkCredentials uses what upstream handed out: a token, a workload identity and a lock.
func checkCredentials(t *testing.T, from *source, to *harness.Cluster) {
	as := func(token, namespace, path string) error {
		_, _, err := to.API().Variables().Read(path, &api.QueryOptions{AuthToken: token, Namespace: namespace})
		return err
	}
	test.NoError(t, as(from.reader.SecretID, "team", "app/db"))
	test.Error(t, as(from.reader.SecretID, "default", "nomad/jobs/web"))

	web := from.AwaitAllocs(1, "web", "running")[0]
	identity, err := os.ReadFile(filepath.Join(from.Clients()[0].DataDir(), "alloc", web.ID, "main", "secrets", "nomad_token"))
	must.NoError(t, err)
	test.NoError(t, as(string(identity), "default", "nomad/jobs/web"))
	test.Error(t, as(string(identity), "team", "app/db"))

	_, _, err = to.API().Variables().RenewLock(&api.Variable{Path: "leader", Lock: &api.VariableLock{ID: from.lockID}}, nil)
	test.NoError(t, err)
	_, _, err = to.API().ACLTokens().Bootstrap(nil)
	test.ErrorContains(t, err, "already done")
}
