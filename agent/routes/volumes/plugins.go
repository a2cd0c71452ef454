package volumes

import (
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

const csiSecretsHeader = "X-Nomad-CSI-Secrets"

func listPlugins(r *httpapi.Request, v *state.View) (any, error) {
	if r.Param("type") != api.CSIVolumeTypeCSI {
		return []struct{}{}, nil
	}
	return httpapi.Listing[*model.CSIPlugin]{
		Position: func(p *model.CSIPlugin) httpapi.Position { return httpapi.Position{ID: p.ID} },
		Full:     func(p *model.CSIPlugin) any { return view.NewCSIPlugin(v, p.ID) },
		Stub:     func(p *model.CSIPlugin) any { return view.NewCSIPlugin(v, p.ID).Stub() },
	}.Page(r, slices.Collect(v.CSIPluginsByPrefix(r.Param("prefix"))))
}

func getPlugin(r *httpapi.Request, v *state.View) (any, error) {
	if v.CSIPlugin(r.ID()) == nil {
		return nil, httpapi.NotFound("plugin not found")
	}
	shown := view.NewCSIPlugin(v, r.ID()).WithAllocations(v)
	shown.Allocations = slices.DeleteFunc(shown.Allocations, func(a *view.AllocationStub) bool { return !r.Caller.May(perm.ReadJob, a.Namespace) })
	return shown, nil
}

// csiSecrets reads "key=value,key=value". The header has no escapes, so a part
// without "=" is taken for the rest of a value with a comma.
func csiSecrets(r *httpapi.Request) (map[string]string, error) {
	header := r.Raw.Header.Get(csiSecretsHeader)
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
			return nil, httpapi.BadRequest("the header %s must hold key=value pairs", csiSecretsHeader)
		}
	}
	return secrets, nil
}

// pluginPage reads a request for a list that a plugin keeps.
func pluginPage(r *httpapi.Request) (*rpc.CSIListRequest, error) {
	if r.Param("plugin_id") == "" {
		return nil, httpapi.BadRequest("missing plugin ID")
	}
	secrets, err := csiSecrets(r)
	return &rpc.CSIListRequest{
		PluginID: r.Param("plugin_id"), MaxEntries: int32(min(r.Number("per_page"), math.MaxInt32)), NextToken: r.Param("next_token"), Secrets: secrets,
	}, err
}

// setReadHeaders sets the headers that the api module needs on every read, for an
// answer that came from a plugin.
func setReadHeaders(r *httpapi.Request) {
	r.SetIndex(r.View().AppliedIndex())
	r.Writer.Header().Set("X-Nomad-KnownLeader", "true")
	r.Writer.Header().Set("X-Nomad-LastContact", "0")
}

func (d Deps) listExternalVolumes(r *httpapi.Request) (any, error) {
	wanted, err := pluginPage(r)
	if err != nil {
		return nil, err
	}
	page, err := d.Volumes.ListExternalCSIVolumes(r.Context(), wanted)
	if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	setReadHeaders(r)
	return api.CSIVolumeListExternalResponse{Volumes: page.Volumes, NextToken: page.NextToken}, nil
}

type csiSnapshots struct {
	Snapshots []*api.CSISnapshot
	NextToken string
}

func (d Deps) listCSISnapshots(r *httpapi.Request) (any, error) {
	wanted, err := pluginPage(r)
	if err != nil {
		return nil, err
	}
	page, err := d.Volumes.ListCSISnapshots(r.Context(), wanted)
	if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	for _, snapshot := range page.Snapshots {
		snapshot.PluginID = wanted.PluginID
	}
	setReadHeaders(r)
	return csiSnapshots{page.Snapshots, page.NextToken}, nil
}

func (d Deps) createCSISnapshots(r *httpapi.Request, in *api.CSISnapshotCreateRequest) (any, error) {
	secrets, err := csiSecrets(r)
	if len(in.Snapshots) == 0 || slices.Contains(in.Snapshots, nil) {
		err = httpapi.BadRequest("missing snapshot definition")
	}
	if err != nil {
		return nil, err
	}
	var answer csiSnapshots
	for _, spec := range in.Snapshots {
		if len(spec.Secrets) == 0 {
			spec.Secrets = secrets
		}
		snapshot, err := d.Volumes.CreateCSISnapshot(r.Context(), r.Namespace(), spec)
		if err != nil {
			return nil, httpapi.AsClientError(err)
		}
		answer.Snapshots = append(answer.Snapshots, snapshot)
	}
	return answer, nil
}

func (d Deps) deleteCSISnapshot(r *httpapi.Request) (any, error) {
	if r.Param("plugin_id") == "" || r.Param("snapshot_id") == "" {
		return nil, httpapi.BadRequest("plugin_id and snapshot_id are required")
	}
	secrets, err := csiSecrets(r)
	if err != nil {
		return nil, err
	}
	return nil, httpapi.AsClientError(d.Volumes.DeleteCSISnapshot(r.Context(), &rpc.CSISnapshotRequest{PluginID: r.Param("plugin_id"), SnapshotID: r.Param("snapshot_id"), Secrets: secrets}))
}
