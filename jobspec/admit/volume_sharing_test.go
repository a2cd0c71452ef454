package admit

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestTwoGroupsCannotShareAVolumeForOne(t *testing.T) {
	twice := func(jobType, block string, edit func(*api.TaskGroup)) *api.Job {
		job := jobWith(t, `{"job":{"Type":"`+jobType+`"},"group":{`+block+`}}`)
		second := model.Copy(job.TaskGroups[0])
		second.Name = new("second")
		edit(second)
		job.TaskGroups = append(job.TaskGroups, second)
		return job
	}
	single, same := csiBlock("single-node-writer", ""), func(*api.TaskGroup) {}
	for _, job := range []*api.Job{
		twice("service", single, same), twice("system", single, same),
		twice("service", csiBlock("single-node-writer", `,"PerAlloc":true`), same),
		twice("service", csiBlock("multi-node-single-writer", ""), same),
	} {
		must.ErrorContains(t, refusal(t, job, Options{}), "one of the two could never start")
	}
	for _, job := range []*api.Job{
		twice("batch", single, same),
		twice("service", single, func(g *api.TaskGroup) { g.Count = new(0) }),
		twice("service", single, func(g *api.TaskGroup) { g.Volumes["v"].Source = "other" }),
		twice("service", csiBlock("multi-node-single-writer", ""), func(g *api.TaskGroup) { g.Volumes["v"].ReadOnly = true }),
		twice("service", csiBlock("multi-node-multi-writer", ""), same),
	} {
		admitted(t, job, Options{})
	}
}

func TestCanaryNeedsASpareSingleWriterHostVolume(t *testing.T) {
	offering := func(mode api.HostVolumeAccessMode) *model.Node {
		node := new(model.Node)
		node.HostVolumes = map[string]model.HostVolume{"s": {
			ID: "id", Namespace: "default", Capabilities: []api.HostVolumeCapability{{AccessMode: mode, AttachmentMode: "file-system"}},
		}}
		return node
	}
	single, shared := offering("single-node-single-writer"), offering("single-node-multi-writer")
	check := func(jobType, volume, group string, nodes ...*model.Node) error {
		job := jobWith(t, `{"job":{"Type":"`+jobType+`"},"group":{"Volumes":{"v":{"Source":"s"`+volume+`}}`+group+`}}`)
		return RoomForCanaries(admitted(t, job, Options{}).Spec, func() []*model.Node { return nodes })
	}
	const canary = `,"Update":{"Canary":1}`
	must.ErrorContains(t, check("service", "", canary, single, new(model.Node)), "could never mount it")
	must.ErrorContains(t, check("service", "", canary+`,"Count":2`, single, single), "on the 2 node(s)")
	must.NoError(t, check("service", "", canary))
	must.NoError(t, check("service", "", canary, single, single))
	must.NoError(t, check("service", "", canary, shared))
	must.NoError(t, check("service", `,"ReadOnly":true`, canary, single))
	must.NoError(t, check("service", "", `,"Count":2`, single))
	must.NoError(t, check("system", "", canary, single))
}
