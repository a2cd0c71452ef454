package ui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestWhatOutlastsAWish(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ClientConfig: `client { max_kill_timeout = "5m" }`})
	c.MustRun("namespace", "apply", "team")
	c.MustRun("job", "run", "-detach", "-namespace=team", "-var", "edition=a ${b}", "-var", `zones=["x"]`, "-var", "copies=1", c.JobFile(`
		variable "edition" { type = string }
		variable "zones" { type = list(string) }
		variable "copies" { type = number }
		`+harness.OneTask("work", "batch", "count = var.copies", `kill_timeout = "5m"
			meta { edition = "${var.edition} ${var.zones[0]}" }
			`+c.Probe(harness.Probe{Name: "work", Stubborn: true, Gate: "end"}))))
	work := c.AwaitEvent("work", harness.Started)
	node := c.Clients()[0].AwaitNode(api.NodeStatusReady).ID
	b := newTab(t, c, "status of 404", "/v1/client/")

	b.open("jobs/work@team/definition")
	b.press("Plan")
	b.sees("#plan", "namespace team", "The definition is the same")

	b.visit("clients/" + node)
	b.press("Drain")
	b.sees("dialog .wave", "work.", "may finish until the deadline")
	b.fill("[name=deadline]", "soon")
	b.press("Drain node")
	b.sees("dialog [role=alert]", "is not a duration")
	b.fill("[name=deadline]", "2h 30m")
	b.confirm("Drain node")
	b.sees(".card", "deadline in 2 h", "May finish until the deadline")
	b.press("Cancel drain")
	b.confirm("End the drain")
	b.sees(headingState, "ready")

	b.visit("jobs/work?namespace=team")
	b.press("Stop")
	b.await(`((e) => e && !e.click())(document.querySelector('[name=purge]'))`)
	b.confirm("Stop job")
	b.sees("main", "The job is purged", work.Alloc[:8], "stopping")

	c.Clients()[0].Pause()
	_, _, err := c.API().Nodes().Purge(node, nil)
	must.NoError(t, err)
	b.visit("allocations/" + work.Alloc)
	b.sees("main", "lost", "its tasks may still run", "unknown")
	must.StrNotContains(t, b.text(".heading"), "running")
	must.True(t, work.Alive())
}

func TestALongLogKeepsItsEnd(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	gate := c.Dir + "/go"
	c.Submit(harness.OneTask("loud", "batch", "", harness.ShellTask("echo first; until [ -e "+gate+" ]; do sleep 0.1; done; seq 200000")))
	b := newTab(t, c)
	b.open("allocations/" + c.AwaitAllocs(1, "loud", api.AllocClientStatusRunning)[0].ID + "/logs")
	b.sees("pre.log", "first")
	c.File("go", "")
	b.sees(".toolbar", "The log has ended")
	shown := b.text("pre.log")
	must.True(t, strings.HasSuffix(strings.TrimSpace(shown), "199999\n200000"))
	must.Between(t, 500_000, len(shown), 1<<20+1<<10)
	b.await(`((e) => e.scrollHeight - e.scrollTop - e.clientHeight < 8)(document.querySelector('pre.log'))`)

	saved := t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: saved})
	must.NoError(t, err)
	b.press("Files")
	b.press("alloc/")
	b.press("logs/")
	b.press("main.stdout.0")
	b.sees("main", "These are the first 512 KiB")
	b.press("Download")
	c.Await("the whole file", func() bool {
		text, _ := os.ReadFile(filepath.Join(saved, "main.stdout.0"))
		return strings.HasPrefix(string(text), "first\n") && strings.HasSuffix(string(text), "\n200000\n")
	})
}
