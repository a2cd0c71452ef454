package transfer

import (
	"context"
	"fmt"
	"slices"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
)

const (
	kindCSIVolume  = "CSI volume"
	kindHostVolume = "host volume"
)

func csiVolumePath(id string) string { return "volume/csi/" + escape(id) }

var (
	csiVolumes  = kind{name: kindCSIVolume, path: csiVolumePath, list: listCSIVolumes, read: readCSIVolume}
	hostVolumes = kind{name: kindHostVolume, list: listHostVolumes, read: readHostVolume}
)

func listHostVolumes(ctx context.Context, s *source) (refs []Ref, err error) {
	stubs, err := list[struct{ Namespace, ID string }](ctx, s.reader, api.AllNamespacesNamespace, "volumes?type=host")
	for _, stub := range stubs {
		refs = append(refs, Ref{kindHostVolume, stub.Namespace, stub.ID})
	}
	return refs, err
}

func readCSIVolume(ctx context.Context, s *source, ref Ref) (*object, error) {
	path := csiVolumePath(ref.Name)
	v, err := get[api.CSIVolume](ctx, s.reader, ref.Namespace, path)
	if v == nil {
		return nil, err
	}
	spec := &api.CSIVolume{
		Namespace: ref.Namespace, ID: v.ID, Name: v.Name, ExternalID: v.ExternalID, PluginID: v.PluginID,
		Parameters: v.Parameters, Context: v.Context, MountOptions: v.MountOptions, RequestedCapabilities: v.RequestedCapabilities,
		RequestedCapacityMin: v.RequestedCapacityMin, RequestedCapacityMax: v.RequestedCapacityMax,
	}
	// Registration takes the requested topology as the actual one, so request the actual one.
	if actual := slices.DeleteFunc(v.Topologies, func(t *api.CSITopology) bool { return len(ptr.Deref(t).Segments) == 0 }); len(actual) > 0 {
		spec.RequestedTopologies = &api.CSITopologyRequest{Required: actual}
	}
	o := &object{Ref: ref, digest: digestOf(v.ExternalID), immutable: true, needs: []Ref{namespaceRef(ref.Namespace)}}
	o.find = func(ctx context.Context, t *target) (*targetState, error) {
		theirs, err := get[api.CSIVolume](ctx, t.reader, ref.Namespace, path)
		if theirs == nil {
			return nil, err
		}
		return &targetState{same: theirs.PluginID == v.PluginID && theirs.ExternalID == v.ExternalID}, nil
	}
	o.ready = func(ctx context.Context, t *target) (string, error) {
		plugin, err := get[api.CSIPlugin](ctx, t.reader, "", "plugin/csi/"+escape(v.PluginID))
		if ptr.Deref(plugin).NodesHealthy+ptr.Deref(plugin).ControllersHealthy > 0 {
			return "", nil
		}
		return fmt.Sprintf("the plugin %q does not run on the target yet; release its jobs and import again", v.PluginID), err
	}
	o.write = func(ctx context.Context, t *target, _ *targetState) (uint64, error) {
		return t.put(ctx, ref.Namespace, path, api.CSIVolumeRegisterRequest{Volumes: []*api.CSIVolume{spec}}, nil)
	}
	if len(ptr.Deref(v.MountOptions).MountFlags) > 0 {
		return o.exclude(Lost, "the API hides its mount flags, so register it from your own file, with external_id = %q", v.ExternalID), nil
	}
	o.note(Lost, "the API hides whether it has secrets; if so, register it again from your own file, with external_id = %q", v.ExternalID)
	_, refusal := validate.CSIVolume(spec)
	return o.refuseOn(refusal), nil
}

// readHostVolume copies a volume by registering its directory, since creating it would
// make an empty one.
func readHostVolume(ctx context.Context, s *source, ref Ref) (*object, error) {
	v, err := get[api.HostVolume](ctx, s.reader, ref.Namespace, "volume/host/"+escape(ref.Name))
	if v == nil {
		return nil, err
	}
	spec := &api.HostVolume{Namespace: ref.Namespace, Name: v.Name, NodeID: v.NodeID, HostPath: v.HostPath, RequestedCapabilities: v.RequestedCapabilities}
	ref.Name = v.Name + "@" + v.NodeID
	o := &object{Ref: ref, digest: digestOf(v.HostPath), immutable: true, needs: []Ref{namespaceRef(ref.Namespace)}}
	o.find = func(ctx context.Context, t *target) (*targetState, error) {
		stubs, err := list[api.HostVolumeStub](ctx, t.reader, ref.Namespace, "volumes?type=host&node_id="+escape(v.NodeID))
		i := slices.IndexFunc(stubs, func(stub api.HostVolumeStub) bool { return stub.Name == v.Name })
		if i < 0 {
			return nil, err
		}
		theirs, err := get[api.HostVolume](ctx, t.reader, ref.Namespace, "volume/host/"+escape(stubs[i].ID))
		return &targetState{same: ptr.Deref(theirs).HostPath == v.HostPath}, err
	}
	o.ready = func(ctx context.Context, t *target) (string, error) {
		node, err := get[api.Node](ctx, t.reader, "", "node/"+escape(v.NodeID))
		if ptr.Deref(node).Status == api.NodeStatusReady {
			return "", nil
		}
		return "its node has not joined the target yet; move it with its client-id and import again", err
	}
	o.write = func(ctx context.Context, t *target, _ *targetState) (uint64, error) {
		return t.put(ctx, ref.Namespace, "volume/host/register", api.HostVolumeRegisterRequest{Volume: spec}, nil)
	}
	if v.PluginID != "" {
		o.note(Warning, "it stays at %s, which must outlive the old data directory; \"volume delete\" will not remove it", v.HostPath)
	}
	v.Allocations = nil
	return o.refuseOn(validate.HostVolume(v)), nil
}
