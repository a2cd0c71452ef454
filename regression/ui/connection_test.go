package ui

import (
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestDisconnectionIsPlain(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 2})
	own, other := c.Servers()[0], c.Servers()[1]
	b := newTab(t, c, "net::ERR_", "status of 5")
	b.open("jobs")
	b.sees("main", "No jobs")
	other.Kill()
	b.sees(".alerts", "The cluster has no leader")
	own.Kill()
	b.sees(".alerts", "Disconnected")
	b.inspect("disconnected")

	own.Start()
	other.Start()
	c.AwaitReady()
	c.Submit(harness.OneTask("web", "service", "", harness.ShellTask("true")))
	b.press("web")
	b.sees(".notice", "No place for 1 allocation", "No node is ready")
	b.sees(".connection", "live")
}

// Three pages of a job would hold all of a browser's six connections.
func TestWindowsShareTheConnections(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1})
	c.Submit(harness.OneTask("web", "service", "", harness.ShellTask("true")))
	var windows []*tab
	for range 4 {
		for _, behind := range windows {
			behind.await(`(document.hasFocus = () => false) && dispatchEvent(new Event('blur'))`)
		}
		front := newTab(t, c)
		front.open("jobs/web@default")
		front.sees("main", "No allocations")
		windows = append(windows, front)
	}
	windows[3].press("Stop")
	windows[3].confirm("Stop job")
	for _, window := range windows {
		window.sees(headingState, "stopped")
	}
}
