package command

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func TestStatusShowsAddressesAndVolumes(t *testing.T) {
	agent := newFakeAgent(t)
	alloc := agent.withAlloc("a1", func(a *allocInfo) {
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
	agent.on("GET /v1/volume/csi/db", api.CSIVolume{
		ID: "db", PluginID: "p", Provider: "disks", MountOptions: &api.CSIMountOptions{FSType: "ext4", MountFlags: []string{"noatime"}},
	})
	shown := agent.run("alloc status -verbose", alloc.ID).is(t, 0).out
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
