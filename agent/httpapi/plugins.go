package httpapi

import (
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const csiSecretsHeader = "X-Nomad-CSI-Secrets"

var _ = addRoutes([]route{
	{get, "plugins?type", leaderOrStale, pluginList, reading(listPlugins)},
	{get, "plugin/csi/:id", leaderOrStale, pluginRead, reading(getPlugin)},
	{get, "volumes/external?plugin_id", leader, csiList.and(pluginRead), listExternalVolumes},
	{get, "volumes/snapshot?plugin_id", leader, csiList.and(pluginRead), listCSISnapshots},
	{put, "volumes/snapshot", leader, csiWrite, taking(createCSISnapshots)},
	{del, "volumes/snapshot?plugin_id&snapshot_id", leader, csiWrite, deleteCSISnapshot},
})

var _ = addSearch(contexts.Plugins, func(_ *request, v *state.View, prefix string) []string {
	return firstIDs(v.CSIPluginsByPrefix(prefix), func(p *model.CSIPlugin) (string, bool) { return p.ID, true })
}, func(_ *request, v *state.View, try func(string, ...string)) {
	for plugin := range v.CSIPluginsByPrefix("") {
		try(plugin.ID)
	}
})

func listPlugins(r *request, v *state.View) (any, error) {
	if r.param("type") != api.CSIVolumeTypeCSI {
		return []struct{}{}, nil
	}
	return listing[*model.CSIPlugin]{
		position: func(p *model.CSIPlugin) position { return position{id: p.ID} },
		whole:    func(p *model.CSIPlugin) any { return view.NewCSIPlugin(v, p.ID) },
		stub:     func(p *model.CSIPlugin) any { return view.NewCSIPlugin(v, p.ID).Stub() },
	}.page(r, slices.Collect(v.CSIPluginsByPrefix(r.param("prefix"))))
}

func getPlugin(r *request, v *state.View) (any, error) {
	if v.CSIPlugin(r.id()) == nil {
		return nil, notFound("plugin not found")
	}
	shown := view.NewCSIPlugin(v, r.id()).WithAllocations(v)
	shown.Allocations = slices.DeleteFunc(shown.Allocations, func(a *view.AllocationStub) bool { return !r.caller.may(readJob, a.Namespace) })
	return shown, nil
}

// csiSecrets reads "key=value,key=value". The header has no escapes, so a part
// without "=" is taken for the rest of a value with a comma.
func (r *request) csiSecrets() (map[string]string, error) {
	header := r.raw.Header.Get(csiSecretsHeader)
	if header == "" {
		return nil, nil
	}
	secrets, last := map[string]string{}, ""
	for part := range strings.SplitSeq(header, ",") {
		switch key, value, found := strings.Cut(part, "="); {
		case found && key != "":
			secrets[key], last = value, key
		case last != "":
			secrets[last] += "," + part
		default:
			return nil, badRequest("the header %s must hold key=value pairs", csiSecretsHeader)
		}
	}
	return secrets, nil
}

// pluginPage reads a request for a list that a plugin keeps.
func (r *request) pluginPage() (*model.CSIListRequest, error) {
	if r.param("plugin_id") == "" {
		return nil, badRequest("missing plugin ID")
	}
	secrets, err := r.csiSecrets()
	return &model.CSIListRequest{
		PluginID: r.param("plugin_id"), MaxEntries: int32(min(r.number("per_page"), math.MaxInt32)), NextToken: r.param("next_token"), Secrets: secrets,
	}, err
}

// pluginAnswer sets the headers without which clients reject a read.
func (r *request) pluginAnswer() {
	r.setIndex(r.Server.Store().View().AppliedIndex())
	r.w.Header().Set("X-Nomad-KnownLeader", "true")
	r.w.Header().Set("X-Nomad-LastContact", "0")
}

func listExternalVolumes(r *request) (any, error) {
	request, err := r.pluginPage()
	if err != nil {
		return nil, err
	}
	page, err := r.Server.Volumes.ListExternalCSIVolumes(r.ctx(), request)
	if err != nil {
		return nil, blameCaller(err)
	}
	r.pluginAnswer()
	return api.CSIVolumeListExternalResponse{Volumes: page.Volumes, NextToken: page.NextToken}, nil
}

type csiSnapshots struct {
	Snapshots []*api.CSISnapshot
	NextToken string
}

func listCSISnapshots(r *request) (any, error) {
	request, err := r.pluginPage()
	if err != nil {
		return nil, err
	}
	page, err := r.Server.Volumes.ListCSISnapshots(r.ctx(), request)
	if err != nil {
		return nil, blameCaller(err)
	}
	for _, snapshot := range page.Snapshots {
		snapshot.PluginID = request.PluginID
	}
	r.pluginAnswer()
	return csiSnapshots{page.Snapshots, page.NextToken}, nil
}

func createCSISnapshots(r *request, in *api.CSISnapshotCreateRequest) (any, error) {
	secrets, err := r.csiSecrets()
	if len(in.Snapshots) == 0 || slices.Contains(in.Snapshots, nil) {
		err = badRequest("missing snapshot definition")
	}
	if err != nil {
		return nil, err
	}
	var answer csiSnapshots
	for _, spec := range in.Snapshots {
		if len(spec.Secrets) == 0 {
			spec.Secrets = secrets
		}
		snapshot, err := r.Server.Volumes.CreateCSISnapshot(r.ctx(), r.namespace(), spec)
		if err != nil {
			return nil, blameCaller(err)
		}
		answer.Snapshots = append(answer.Snapshots, snapshot)
	}
	return answer, nil
}

func deleteCSISnapshot(r *request) (any, error) {
	if r.param("plugin_id") == "" || r.param("snapshot_id") == "" {
		return nil, badRequest("plugin_id and snapshot_id are required")
	}
	secrets, err := r.csiSecrets()
	if err != nil {
		return nil, err
	}
	return nil, blameCaller(r.Server.Volumes.DeleteCSISnapshot(r.ctx(), &model.CSISnapshotRequest{PluginID: r.param("plugin_id"), SnapshotID: r.param("snapshot_id"), Secrets: secrets}))
}
