package alloc

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
)

func TestStatusShowsAddressesAndVolumes(t *testing.T) {
	agent := newAgent(t)
	alloc := agent.WithAlloc("a1", func(a *lookup.AllocInfo) {
		group := a.Job.TaskGroups[0]
		group.Volumes = map[string]*api.VolumeRequest{
			"certs": {Type: "host"},
			"data":  {Type: "csi", Source: "db", MountOptions: &api.CSIMountOptions{FSType: "xfs"}},
		}
		group.Tasks[0].VolumeMounts = []*api.VolumeMount{{Volume: new("certs"), ReadOnly: new(true)}, {Volume: new("data")}}
		a.TaskStates = map[string]*api.TaskState{group.Tasks[0].Name: {State: "running"}}
		a.AllocatedResources = &api.AllocatedResources{Shared: api.AllocatedSharedResources{
			Networks: []*api.NetworkResource{{Mode: "bridge"}},
			Ports:    []api.PortMapping{{Label: "http", HostIP: "10.0.0.1", Value: 25000, To: 80}},
		}}
	})
	agent.On("GET /v1/volume/csi/db", api.CSIVolume{
		ID: "db", PluginID: "p", Provider: "disks", MountOptions: &api.CSIMountOptions{FSType: "ext4", MountFlags: []string{"noatime"}},
	})
	shown := agent.Run("alloc status -verbose", alloc.ID).Is(t, 0).Out
	must.StrContains(t, shown, `Allocation Addresses (mode = "bridge"):
Label  Dynamic  Address
*http  yes      10.0.0.1:25000 -> 80
`)
	must.StrContains(t, shown, `Host Volumes:
ID     Read Only
certs  true

CSI Volumes:
Name  ID  Plugin  Provider  Schedulable  Read Only  Mount Options
data  db  p       disks     false        false      fs_type: xfs flags: noatime
`)
}

func TestUUIDPrefixes(t *testing.T) {
	agent := newAgent(t)
	agent.WithAlloc(clitest.UUID("abc"))
	agent.On("GET /v1/allocations", clitest.List(clitest.Stopping("abc"), clitest.Stopping("abd")))
	agent.Run("alloc status -short ABC").Is(t, 0, clitest.UUID("abc"))
	agent.Run("alloc status abe").Is(t, 1, `No allocation(s) with prefix or id "abe" found`)
	must.StrContains(t, agent.Run("alloc stop ab").Is(t, 1).Err, "Prefix matched multiple allocations\n\nID ")
	must.StrContains(t, agent.Run("alloc status ab").Is(t, 0).Out, "abd00000")
}

func TestStatusOfAnAllocationWithoutItsJob(t *testing.T) {
	agent := newAgent(t)
	agent.WithAlloc(clitest.UUID("a1"), func(a *lookup.AllocInfo) {
		a.Job, a.RescheduleTracker = nil, &api.RescheduleTracker{Events: []*api.RescheduleEvent{{}}}
	})
	agent.Run("alloc status -verbose a1").Is(t, 0, `Task "t" is "running"`)
}
