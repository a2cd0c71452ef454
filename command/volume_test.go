package command

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
)

func TestHostVolumeCreateOutlastsALostConnection(t *testing.T) {
	agent := newAgent(t)
	agent.Stdin = "type = \"host\"\nname = \"data\"\nplugin_id = \"mkdir\"\n"
	pending, ready := &api.HostVolume{ID: "v", State: api.HostVolumeStatePending}, &api.HostVolume{ID: "v", State: api.HostVolumeStateReady}
	agent.On("PUT /v1/volume/host/create", api.HostVolumeCreateResponse{Volume: pending})
	agent.On("GET /v1/volume/host/v", pending, clitest.HangUp{}, clitest.HangUp{}, clitest.HTTPStatus(500), ready)
	agent.Run("volume create -").Is(t, 0, "= ready")
}

func TestVolumeCommandsSkipLookupsThatTheTokenMayNotMake(t *testing.T) {
	agent, id := newAgent(t), clitest.UUID("aa")
	agent.On("GET /v1/volumes", clitest.HTTPStatus(403))
	agent.On("DELETE /v1/volume/host/"+id, struct{}{})
	agent.Run("volume delete -type host "+id).Is(t, 0, "Successfully deleted")
	agent.Run("volume delete -type host aa").Is(t, 1, "403")

	agent.On("GET /v1/plugins", []api.CSIPluginListStub{{ID: "p"}})
	agent.On("GET /v1/plugin/csi/p", clitest.HTTPStatus(403))
	agent.On("GET /v1/volumes/snapshot", api.CSISnapshotListResponse{Snapshots: []*api.CSISnapshot{{ID: "nightly"}}})
	agent.Run("volume snapshot list -plugin p").Is(t, 0, "nightly")
}

func TestAnExactNameWinsOverLongerOnes(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /v1/volumes", []api.CSIVolumeListStub{{ID: "db-2"}, {ID: "db"}})
	agent.On("GET /v1/plugins", []api.CSIPluginListStub{{ID: "db-2"}, {ID: "db"}})
	agent.On("GET /v1/jobs", []api.JobListStub{{ID: "db-2", ParameterizedJob: true}, {ID: "db", ParameterizedJob: true}})
	agent.On("GET /v1/node/pools", []api.NodePool{{Name: "db-2"}, {Name: "db"}})
	agent.On("GET /v1/nodes", []api.NodeListStub{})
	agent.On("GET /v1/services", []api.ServiceRegistrationListStub{{Services: []*api.ServiceRegistrationStub{{ServiceName: "db-2"}, {ServiceName: "db"}}}})
	for line, route := range map[string]string{
		"volume status -type csi db":             "GET /v1/volume/csi/db",
		"volume deregister db":                   "DELETE /v1/volume/csi/db",
		"volume delete db":                       "DELETE /v1/volume/csi/db/delete",
		"volume detach db " + clitest.UUID("aa"): "DELETE /v1/volume/csi/db/detach",
		"plugin status db":                       "GET /v1/plugin/csi/db",
		"job eval -detach db":                    "PUT /v1/job/db/evaluate",
		"job dispatch -detach db":                "PUT /v1/job/db/dispatch",
		"node pool jobs db":                      "GET /v1/node/pool/db/jobs",
		"service info db":                        "GET /v1/service/db",
	} {
		agent.Run(line)
		must.Len(t, 1, agent.Received(route), must.Sprint(line))
	}
	agent.On("GET /v1/job/db", clitest.Job("db"))
	agent.On("DELETE /v1/job/db", api.JobDeregisterResponse{})
	agent.Run("job stop -detach db").Is(t, 0)
	must.Len(t, 1, agent.Received("DELETE /v1/job/db"))
}
