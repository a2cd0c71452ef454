package routes_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestErrorsNameTheirCause(t *testing.T) {
	e := startServer(t)
	e.run("web", "", "")
	e.awaitFirst("evaluations?status=blocked")
	for _, c := range []struct {
		method, path, body string
		status             int
		text               string
	}{
		{"GET", "nothing", "", 404, "/v1/nothing"},
		{"GET", "quotas", "", 501, "/v1/quotas"},
		{"DELETE", "nodes", "", 405, "Invalid method"},
		{"DELETE", "job/web/summary", "", 405, "Invalid method"},
		{"GET", "job/none", "", 404, "job not found"},
		{"GET", "job/web?namespace=other", "", 404, "job not found"},
		{"GET", "job/a%00b", "", 400, "invalid path segment"},
		{"GET", "allocation/1", "", 404, "alloc not found"},
		{"PUT", "client/allocation/1/restart", "", 404, `Unknown allocation "1"`},
		{"GET", "client/metadata", "", 400, "node_id"},
		{"GET", "client/metadata?node_id=1", "", 404, "Unknown node 1"},
		{"GET", "acl/tokens", "", 400, "ACL support disabled"},
		{"GET", "agent/health?type=client", "", 500, "client not enabled"},
		{"GET", "jobs?region=mars", "", 500, `No path to region "mars"`},
		{"GET", "jobs?colour=red", "", 400, `"colour"`},
		{"GET", "jobs?index=-1", "", 400, "Invalid index"},
		{"GET", "jobs?wait=soon", "", 400, "Invalid wait"},
		{"GET", "jobs?stale=maybe", "", 400, "Invalid stale"},
		{"GET", "jobs?filter=x", "", 400, "filter expression"},
		{"GET", "jobs?filter=Colour==red", "", 400, "Colour"},
		{"GET", "jobs?filter=" + strings.Repeat("(", 200), "", 400, "filter expression"},
		{"GET", "evaluations?next_token=x", "", 400, "next_token"},
		{"DELETE", "job/web?filter=x", "", 400, `"filter"`},
		{"DELETE", "job/web?eval_priority=101", "", 400, "Eval priority"},
		{"DELETE", "evaluations", `{"Filter":"JobID==web"}`, 500, "must be paused"},
		{"PUT", "jobs", "", 400, "Request body is empty"},
		{"PUT", "jobs", "{", 400, "unexpected end"},
		{"PUT", "jobs", "{}{}", 400, "after top-level value"},
		{"PUT", "jobs", strings.Repeat("[", 20000), 413, "levels of nesting"},
		{"PUT", "jobs", "null", 400, "Job must be specified"},
		{"POST", "jobs", `{"Job":{}}`, 400, "Job ID"},
		{"POST", "jobs", `{"Job":{"ID":"x"}}`, 500, "1 error occurred"},
		{"POST", "jobs", `{"Job":{"ID":"x"},"Region":"mars"}`, 500, `"mars"`},
		{"POST", "jobs", `{"Job":{"TaskGroups":[{"Cuont":2}]}}`, 400, "Job.TaskGroups[0].Cuont"},
		{"POST", "job/y", `{"Job":{"ID":"x"}}`, 400, "does not match"},
		{"POST", "jobs", strings.Replace(e.registration(jobFile("web", "", "")), "{", `{"EnforceIndex":true,`, 1), 500, "Enforcing job modify index"},
		{"POST", "job/web/revert", "{}", 400, "JobID must be specified"},
		{"POST", "job/web/scale", `{"Count":1,"Target":{"Group":"x"}}`, 400, `"x"`},
		{"POST", "jobs/parse", `{"JobHCL":"job \"a\" { name = file(\"/etc/passwd\") }"}`, 400, "input.hcl:1"},
		{"POST", "search", `{"Context":"x"}`, 500, "context must be one of"},
	} {
		got := e.call(c.method, c.path, c.body)
		test.Eq(t, c.status, got.status, test.Sprint(c.method, " ", c.path, ": ", got.body))
		test.StrContains(t, got.body, c.text)
	}
}

func TestLargeBodiesAreRefused(t *testing.T) {
	e := startServer(t)
	// The stated length is enough: the body is never asked for.
	stated := e.request("PUT", "jobs", strings.Repeat(" ", 16<<20+1))
	stated.Header.Set("Expect", "100-continue")
	must.Eq(t, http.StatusRequestEntityTooLarge, e.send(stated).status)

	chunked := e.request("PUT", "jobs", strings.Repeat(" ", 16<<20+1))
	chunked.ContentLength = -1
	must.StrContains(t, e.send(chunked).body, "16 MiB")
}

func TestHarmlessInputIsAccepted(t *testing.T) {
	e := startServer(t)
	body := strings.Replace(e.registration(jobFile("web", "", "")), `"Job":{`, `"PolicyOverride":true,"Job":{"VaultToken":"x","Future":null,`, 1)
	e.ok("POST", "jobs", "\ufeff"+body+"\r\n")
	must.Eq(t, []string{"web"}, e.ids("jobs"))
}

func TestEncodings(t *testing.T) {
	e := startServer(t)
	e.run("web", fmt.Sprintf("meta { text = %q }", strings.Repeat("x", 5000)), "")
	must.Eq(t, "[\n    \"global\"\n]\n", e.ok("GET", "regions?pretty", ""))

	fetch := func(path, accept string) answer {
		r := e.request("GET", path, "")
		r.Header.Set("Accept-Encoding", accept)
		return e.send(r)
	}
	must.Eq(t, `["global"]`, fetch("regions", "gzip").body)
	plain := fetch("job/web/submission?version=0", "gzip; q=0").body
	zipped, err := gzip.NewReader(strings.NewReader(fetch("job/web/submission?version=0", "br, gzip").body))
	must.NoError(t, err)
	unzipped, err := io.ReadAll(zipped)
	must.NoError(t, err)
	must.Eq(t, plain, string(unzipped))
}

func TestBlockingQueries(t *testing.T) {
	e := startServer(t)
	missing := e.call("GET", "job/web", "")
	must.Eq(t, "true", missing.header.Get("X-Nomad-KnownLeader"))
	must.Eq(t, "0", missing.header.Get("X-Nomad-LastContact"))
	index := missing.header.Get("X-Nomad-Index")

	start := time.Now()
	expired := e.call("GET", "job/web?wait=50ms&index="+index, "")
	must.GreaterEq(t, 50*time.Millisecond, time.Since(start))
	must.Eq(t, index, expired.header.Get("X-Nomad-Index"))

	woken := make(chan answer)
	go func() { woken <- e.call("GET", "job/web?wait=1m&index="+index, "") }()
	e.run("other", "", "")
	e.run("web", "", "")
	must.Eq(t, http.StatusOK, (<-woken).status)

	// A deletion moves the index of a list, though no row that is left has changed.
	e.awaitFirst("evaluations?job=web&status=blocked")
	_, before, err := e.Jobs().List(&api.QueryOptions{Prefix: "web"})
	must.NoError(t, err)
	e.ok("DELETE", "job/web?purge=true", "")
	jobs, after, err := e.Jobs().List(&api.QueryOptions{Prefix: "web", WaitIndex: before.LastIndex, WaitTime: patience})
	must.NoError(t, err)
	must.SliceEmpty(t, jobs)
	must.Greater(t, before.LastIndex, after.LastIndex)
}

func TestPagesAddUpToTheList(t *testing.T) {
	e := startServer(t)
	for _, namespace := range []string{"a", "a-b"} {
		e.ok("PUT", "namespace", fmt.Sprintf(`{"Name":%q}`, namespace))
		for _, id := range []string{"x.1", "x/2", "y"} {
			e.run(id+namespace, fmt.Sprintf("namespace = %q", namespace), "")
		}
	}
	e.await("the scheduler", func() bool { return len(e.ids("evaluations?namespace=*&status=blocked")) == 6 })
	must.Eq(t, []string{"x.1a", "x/2a", "x.1a-b", "x/2a-b"}, e.ids("jobs?namespace=*&prefix=x"))
	must.Eq(t, []string{"ya"}, e.ids("jobs?namespace=a&filter="+url.QueryEscape(`Name contains "y" and Status == "pending"`)))
	must.SliceEmpty(t, e.ids("jobs"))

	for _, list := range []string{"jobs?namespace=*", "jobs?namespace=*&filter=ID!=ya", "evaluations?namespace=*", "evaluations?namespace=*&filter=Status==blocked"} {
		want := e.ids(list)
		must.Greater(t, 4, len(want))
		for _, reverse := range []string{"false", "true"} {
			var paged []string
			for token, more := "", true; more; more = token != "" {
				path := list + "&per_page=2&reverse=" + reverse + "&next_token=" + url.QueryEscape(token)
				page := e.ids(path)
				must.Between(t, 1, len(page), 2)
				paged, token = append(paged, page...), e.call("GET", path, "").header.Get("X-Nomad-NextToken")
			}
			must.Eq(t, want, paged)
			slices.Reverse(want)
		}
	}
}
