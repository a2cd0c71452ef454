// Package csinode tests plugins and mounts on real clients, with the test plugin.
package csinode

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const exclusive, manyWriters = "single-node-writer", "multi-node-multi-writer"

// steps is the life of a volume on one node.
var steps = []string{
	"ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume",
	"NodeUnpublishVolume", "NodeUnstageVolume", "ControllerUnpublishVolume",
}

// site is a cluster with one client.
type site struct {
	*harness.Cluster
	t      *testing.T
	csi    *harness.CSI
	client *harness.Agent
}

func newSite(t *testing.T, layout harness.Layout) site {
	harness.RequireRoot(t)
	layout.ClientConfig += harness.CSIClientConfig()
	c := harness.Start(t, layout)
	return site{c, t, c.CSI(), c.Clients()[0]}
}

// withVolume is a site of one agent with its plugins, and the volume "db".
func withVolume(t *testing.T, settings harness.CSISettings, accessMode string) site {
	t.Parallel()
	s := newSite(t, harness.Layout{Combined: 1})
	s.csi.Deploy(settings)
	s.createVolume(accessMode, "")
	return s
}

func (s site) createVolume(accessMode, more string) {
	s.MustRun("volume", "create", s.csi.VolumeFile("db", accessMode, more))
}

// consume submits a job that uses "db", with more HCL for its volume block.
func (s site) consume(job, accessMode, volume string) {
	s.Submit(harness.OneTask(job, "service", harness.CSIVolumeBlock("db", accessMode, volume), s.csi.Consumer(0)))
}

// awaitStarts returns the allocation that made the nth start.
func (s site) awaitStarts(n int) string {
	s.Await(fmt.Sprint(n, " first writes"), func() bool { return len(s.csi.Writers("db", shared.Started)) >= n })
	return s.csi.Writers("db", shared.Started)[n-1]
}

func (s site) awaitCall(method string) harness.CSICall {
	s.Await("a call of "+method, func() bool { return len(s.csi.Journal().Begun(method)) > 0 })
	return s.csi.Journal().Begun(method)[0]
}

func (s site) awaitReason(job, reason string) {
	s.Await(fmt.Sprintf("job %s to wait for %q", job, reason), func() bool {
		var allocs []struct{ WaitingFor string }
		_, err := s.API().Raw().Query("/v1/job/"+job+"/allocations", &allocs, nil)
		return err == nil && slices.ContainsFunc(allocs, func(a struct{ WaitingFor string }) bool { return strings.Contains(a.WaitingFor, reason) })
	})
}

// failure waits for a job's allocation to fail, and returns its events.
func (s site) failure(job string) string {
	var events strings.Builder
	for _, task := range s.AwaitAllocs(1, job, api.AllocClientStatusFailed)[0].TaskStates {
		for _, event := range task.Events {
			fmt.Fprintln(&events, event.DisplayMessage)
		}
	}
	return events.String()
}

func (s site) mustBeFree() {
	s.t.Helper()
	must.SliceEmpty(s.t, s.csi.Mounts(s.client))
	volume, _, err := s.API().CSIVolumes().Info("db", nil)
	must.NoError(s.t, err)
	must.MapEmpty(s.t, volume.WriteAllocs)
	must.MapEmpty(s.t, volume.ReadAllocs)
}
