package sim

import (
	"testing"

	"github.com/hashicorp/nomad/api"
)

// Each test here is a history that a seed has found, cut down to its cause.

func scripted(t *testing.T, play func(*history)) {
	if trace, err := runHistory(t.Context(), playIfChild(t, play), t.Name(), 1); err != nil {
		t.Errorf("%v\n%s", err, trace)
	} else if *showTrace {
		t.Log(trace)
	}
}

func TestNoMountBuildsOnOneFromBeforeADetach(t *testing.T) {
	scripted(t, func(h *history) {
		web := &job{Name: "web", Type: api.JobTypeService, Count: maxCount, Storage: "disk", Volume: sharedVolume}
		plugin := &job{Name: "plugin", Type: api.JobTypeSystem, Count: 1, Plugin: api.CSIPluginTypeMonolith, LostAfter: 90 * sec}
		h.build(1, []*job{plugin}, []*job{web})
		m := h.busiestMachine()[0]
		// The lost task cannot be stopped, so its mount is still there when the volume comes back.
		defer h.begin(&m.silenced, &m.blinded)()
		defer h.set(&m.driverHung)()
		heal := h.network.disturb(trouble{from: m.name, to: anyHost, cut: true})
		h.pass(30 * sec)
		heal()
		h.pass(15 * sec)
		h.operator.deploy(web)
		h.pass(20 * sec)
	})
}
