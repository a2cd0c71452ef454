package ui

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const shop = `job "shop" {
	group "web" {
		count = 3
		update {
			canary           = 1
			min_healthy_time = "1ms"
		}
		network {
			port "http" {}
		}
		service {
			name     = "shop-web"
			provider = "nomad"
			port     = "http"
			tags     = ["public", "http"]
			check {
				type     = "tcp"
				interval = "5s"
				timeout  = "2s"
			}
		}
		task "server" {
			env { RELEASE = %q }
			resources {
				cpu    = 900
				memory = 512
			}
			%s
		}
	}
}`

const smallNode = `client {
	cpu_total_compute = 4000
	memory_total_mb   = 4096
}`

func TestEveryPage(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1, Clients: 1, ClientConfig: smallNode, Config: allowName + `ui {
		label {
			text             = "staging"
			background_color = "#1c5d8f"
			text_color       = "white"
		}
		vault { ui_url = "http://vault.test/ui" }
	}`})
	server := c.Probe(harness.Probe{Name: "shop", Port: "http", Greeting: "listening"})
	c.MustRun("job", "run", c.JobFile(fmt.Sprintf(shop, "2.3", server)))
	alloc := c.AwaitAllocs(3, "shop", api.AllocClientStatusRunning)[0]
	c.Submit(fmt.Sprintf(shop, "2.4", server))
	c.Submit(harness.OneTask("search", "service", "", "resources { memory = 9000 }\n"+harness.ShellTask("true")))
	c.Submit(harness.OneTask("migrate", "batch", "", harness.ShellTask("exit 3")))
	c.Submit(`job "backup" {
		type = "batch"
		periodic { crons = ["0 3 1 1 *"] }
		group "g" {
			task "t" {
				` + harness.ShellTask("true") + `
			}
		}
	}`)
	c.MustRun("var", "put", "nomad/jobs/shop", "password=hunter2")
	c.MustRun("volume", "create", c.File("cache.hcl", `type = "host"
		name = "cache"
		plugin_id = "mkdir"`))

	b := newTab(t, c, "status of 404", "status of 409", "secrets").byName()
	b.open("")
	b.sees(".sidebar", "staging", "Vault", "ACLs are off")
	for _, page := range []struct {
		name, path string
		shows      []string
	}{
		{"job", "jobs/shop@default", []string{"canaries of deployment", "1 of 3 healthy", "4 running"}},
		{"job-unplaced", "jobs/search", []string{"2 nodes have too little free memory"}},
		{"job-evaluations", "jobs/search@default/evaluations", []string{"blocked"}},
		{"jobs", "jobs", []string{"4 running", "1 queued", "1 failed", "No runs yet"}},
		{"evaluations", "evaluations", []string{"job-register"}},
		{"allocations", "allocations", []string{"canary", "failed"}},
		{"allocation", "allocations/" + alloc.ID, []string{"Started", "of 512 MiB reserved", "success"}},
		{"logs", "allocations/" + alloc.ID + "/logs", []string{"listening"}},
		{"files", "allocations/" + alloc.ID + "/fs", []string{"alloc/", "server/"}},
		{"secrets", "allocations/" + alloc.ID + "/fs/server/secrets", []string{"Not allowed"}},
		{"nodes", "clients", []string{"agent1", "client1", "of 4 GHz"}},
		{"node", "clients/" + alloc.NodeID, []string{alloc.ID[:8], "of 4 GHz in all"}},
		{"capacity", "topology", []string{"4.4 GHz free", "6 GiB free"}},
		{"servers", "servers", []string{"alive", "leader"}},
		{"services", "services", []string{"shop-web", "public"}},
		{"service", "services/shop-web@default", []string{alloc.ID[:8]}},
		{"variables", "variables", []string{"nomad/jobs/shop"}},
		{"missing-job", "jobs/absent@default", []string{"Not found"}},
		{"missing-page", "absent", []string{"No such page"}},
	} {
		b.visit(page.path)
		b.sees("main", page.shows...)
		b.inspect(page.name)
	}

	b.visit("storage")
	b.press("cache")
	b.sees("main", "dynamic host volume", "No claims")
	b.inspect("host-volume")

	b.visit("jobs")
	b.sees("tr", "shop")
	b.do(chromedp.KeyEvent("/"))
	b.fill("[type=search]:focus", "back")
	b.await(`document.querySelectorAll('tbody tr').length === 1 && location.search === '?search=back'`)
	b.press("backup")
	b.press("Launch now")
	b.confirm("Launch")
	b.sees("tr", "backup/periodic-")
	b.inspect("job-periodic")

	editVariables(t, c, b)
}

func editVariables(t *testing.T, c *harness.Cluster, b *tab) {
	b.visit("variables/var/nomad/jobs/shop@default")
	b.sees("tr", "password")
	must.StrNotContains(t, b.text("main"), "hunter2")
	b.press("Show")
	b.sees("tr", "hunter2")
	b.inspect("variable")

	b.press("Edit")
	b.fill("[name=value]", "mine")
	c.MustRun("var", "put", "-force", "nomad/jobs/shop", "password=theirs")
	b.press("Save")
	b.sees("[role=alert]", "has changed since")
	b.press("Cancel")
	b.sees("tr", "theirs")
	b.press("Delete")
	b.confirm("Delete variable")
	b.sees("main", "No variables")

	b.press("New variable")
	b.fill("[name=path]", "team/db")
	b.fill("[name=key]", "__proto__")
	b.fill("[name=value]", "two\nlines")
	b.inspect("variable-new")
	b.press("Save")
	b.sees("h1", "team/db")
	must.StrContains(t, c.MustRun("var", "get", "-item", "__proto__", "team/db").Stdout, "two\nlines")
}
