package ui

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// answering has the page take this answer for a route's, from its next request on.
func (b *tab) answering(route, script string) {
	b.t.Helper()
	b.await(`(window.fetch = ((real) => (url, options) => url.startsWith(%q) ? %s : real(url, options))(fetch))`, route, script)
}

func TestAPageClaimsOnlyWhatItKnows(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(harness.OneTask("web", "service", `service {
		name     = "web"
		provider = "nomad"
		address  = "2001:db8::1"
		port     = 80
	}`, c.Probe(harness.Probe{Name: "web"})))
	alloc := c.AwaitAllocs(1, "web", api.AllocClientStatusRunning)[0]
	b := newTab(t, c, "TypeError")
	b.open("services/web@default")
	b.sees("tr", "[2001:db8::1]:80")

	b.answering("/v1/job/web/allocations", `new Promise(() => {})`)
	b.visit("jobs/web@default")
	b.sees("table[aria-label=groups]", "not known yet")

	// The node's sum may be newer than its list. With ACLs off, no token is to blame.
	b.answering("/v1/nodes/usage", `Response.json({"`+alloc.NodeID+`": {Allocations: 2, CPU: 1, MemoryMB: 1, DiskMB: 1}})`)
	b.visit("clients/" + alloc.NodeID)
	b.sees("main", "1 MHz of", alloc.ID[:8])
	b.press("Drain")
	b.sees("dialog .wave", "web.")
	must.StrNotContains(t, b.text("dialog"), "may not read")

	b.answering("/v1/jobs?", `Response.json([null])`)
	b.visit("jobs")
	b.sees("main", "This page could not be drawn")
}
