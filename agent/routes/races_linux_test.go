package routes_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

const scalable = "count = 1\nscaling {\nmin = 1\nmax = 5\n}\nupdate { max_parallel = 0 }"

func scaleTo(count int) string { return fmt.Sprintf(`{"Count": %d, "Target": {"Group": "g"}}`, count) }

func TestWritesThatRaceLoseNoSpecification(t *testing.T) {
	t.Parallel()
	e := startServer(t)
	release := func(n int) string {
		return e.registration(jobFile("web", fmt.Sprintf("meta { release = %d }", n), scalable))
	}
	e.ok("PUT", "jobs", release(0))
	for n := 1; n < 20; n++ {
		var both sync.WaitGroup
		body := release(n)
		both.Go(func() { e.ok("PUT", "job/web/scale", scaleTo(2+n%2)) })
		both.Go(func() { e.ok("PUT", "jobs", body) })
		both.Wait()
		must.Eq(t, fmt.Sprint(n), get[api.Job](e, "job/web").Meta["release"])
	}

	index := *get[api.Job](e, "job/web").JobModifyIndex
	var writers sync.WaitGroup
	var won atomic.Int32
	for n := range 10 {
		path, body := "jobs", strings.Replace(release(100+n), "{", `{"EnforceIndex": true, `, 1)
		if n%2 == 0 {
			path, body = "job/web/scale", scaleTo(5)
		}
		body = fmt.Sprintf(`%s, "JobModifyIndex": %d}`, strings.TrimSuffix(body, "}"), index)
		writers.Go(func() {
			if e.call("PUT", path, body).status == http.StatusOK {
				won.Add(1)
			}
		})
	}
	writers.Wait()
	must.Eq(t, 1, won.Load())
}

func TestScalingKeepsToItsJobAndBounds(t *testing.T) {
	t.Parallel()
	e := startServer(t)
	e.ok("PUT", "namespace", `{"Name": "team"}`)
	register := func(id string) { e.ok("PUT", "jobs?namespace=team", e.registration(jobFile(id, "", scalable))) }
	register("db")
	register("db-2")
	for count, want := range map[int]string{-1: "negative", 0: "minimum", 6: "maximum"} {
		got := e.call("PUT", "job/db/scale?namespace=team", scaleTo(count))
		test.Eq(t, http.StatusBadRequest, got.status)
		test.StrContains(t, got.body, want)
	}
	e.ok("PUT", "job/db/scale?namespace=team", scaleTo(5))
	test.Eq(t, 5, *get[api.Job](e, "job/db?namespace=team").TaskGroups[0].Count)
	test.Eq(t, 1, *get[api.Job](e, "job/db-2?namespace=team").TaskGroups[0].Count)

	enabled := func(job string) bool {
		policies := get[[]api.ScalingPolicyListStub](e, "scaling/policies?namespace=team&job="+job)
		must.Len(t, 1, policies)
		return policies[0].Enabled
	}
	e.ok("DELETE", "job/db?namespace=team", "")
	test.Eq(t, []bool{false, true}, []bool{enabled("db"), enabled("db-2")})
	register("db")
	test.True(t, enabled("db"))
}

func TestAnEmptyCheckIndexIsRefusedForSettings(t *testing.T) {
	t.Parallel()
	e := startServer(t)
	for _, path := range []string{"operator/scheduler/configuration", "operator/autopilot/configuration"} {
		got := e.call("PUT", path+"?cas=", "{}")
		test.Eq(t, http.StatusBadRequest, got.status)
		test.StrContains(t, got.body, "Invalid cas")
	}
}

func TestFilterOnAKeyThatOnlySomeObjectsHave(t *testing.T) {
	t.Parallel()
	e := startServer(t)
	for id, meta := range map[string]string{"blue": `meta { team = "blue" }`, "other": `meta { owner = "x" }`, "bare": ""} {
		e.run(id, meta, "count = 0")
	}
	for filter, want := range map[string][]string{
		`Meta.team == "blue"`: {"blue"}, `Meta["team"] matches "^b"`: {"blue"}, `"team" in Meta`: {"blue"}, `Meta.team != "blue"`: {"bare", "other"},
	} {
		test.Eq(t, want, e.ids("jobs?filter="+url.QueryEscape(filter)), test.Sprint(filter))
	}
}

func TestPagingAcrossIndexesOfMoreDigitsAndWithinOne(t *testing.T) {
	t.Parallel()
	e := startServer(t)
	e.ok("PUT", "operator/scheduler/configuration", `{"SchedulerAlgorithm": "binpack", "PauseEvalBroker": true}`)
	for _, id := range []string{"a", "b", "c"} {
		e.run(id, `type = "system"`, "constraint {\nattribute = \"a\"\nvalue = \"b\"\n}")
	}
	// A new node evaluates every system job in one write.
	e.addClient()
	for e.server.Store().View().AppliedIndex() < 103 {
		e.ok("PUT", "job/a/evaluate", "")
	}
	evals := get[[]api.Evaluation](e, "evaluations")
	must.Less(t, len(evals), len(slices.CompactFunc(slices.Clone(evals), func(a, b api.Evaluation) bool { return a.CreateIndex == b.CreateIndex })))
	want := e.ids("evaluations")
	for _, reverse := range []string{"false", "true"} {
		var paged []string
		for token, more := "", true; more; more = token != "" {
			path := "evaluations?per_page=1&reverse=" + reverse + "&next_token=" + url.QueryEscape(token)
			paged, token = append(paged, e.ids(path)...), e.call("GET", path, "").header.Get("X-Nomad-NextToken")
		}
		must.Eq(t, want, paged)
		slices.Reverse(want)
	}
}
