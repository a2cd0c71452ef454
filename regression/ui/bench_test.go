package ui

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/regression/harness"
)

// BenchmarkPages times a click on a page until it shows, with 5,000 allocations
// on 10 paused nodes. One job has 3,000 of them.
func BenchmarkPages(t *testing.B) {
	c := harness.Start(t, harness.Layout{
		Servers: 1, Clients: 10, ServerConfig: `server { heartbeat_grace = "1h" }`,
		ClientConfig: "client {\n memory_total_mb = 5200\n disk_total_mb = 1000000\n disk_free_mb = 1000000\n}",
	})
	node := c.Clients()[0].AwaitNode(api.NodeStatusReady).ID
	for _, client := range c.Clients() {
		client.Pause()
	}
	submit := func(name string, count int) {
		c.Submit(harness.OneTask(name, "service", fmt.Sprint("count = ", count), "resources {\n cpu = 10\n memory = 10\n}\n"+harness.ShellTask("true")))
	}
	submit("large", 3000)
	for i := range 100 {
		submit(fmt.Sprint("small", i), 20)
	}
	b := newTab(t, c, "/v1/client/stats")
	b.open("allocations")
	b.sees(".pager", "of 5,000")

	for _, page := range []struct{ name, path, selector string }{
		{"jobs", "jobs", ".pager"},
		{"job", "jobs/large@default", ".pager"},
		{"node", "clients/" + node, ".pager"},
		{"capacity", "topology", ".node-tile"},
		{"allocations", "allocations", ".pager"},
	} {
		t.Run(page.name, func(t *testing.B) {
			for t.Loop() {
				b.visit(page.path)
				b.await(`document.querySelector(%q)`, page.selector)
			}
		})
	}
	t.Run("search", func(t *testing.B) {
		for i := 0; t.Loop(); i++ {
			name := fmt.Sprintf("small%d.", i%100)
			b.fill("[type=search]", name)
			b.await(`document.querySelectorAll('tbody tr').length === 20 && document.querySelector('tbody').innerText.includes(%q)`, name)
		}
	})
}
