package transfer

import (
	"context"

	"github.com/hashicorp/nomad/api"
)

type csiStub struct{ Namespace, ID, PluginID, ExternalID string }

func listCSIVolumes(ctx context.Context, s *source) (refs []Ref, err error) {
	stubs, err := list[csiStub](ctx, s.reader, api.AllNamespacesNamespace, "volumes?type=csi")
	for _, stub := range stubs {
		refs = append(refs, Ref{kindCSIVolume, stub.Namespace, stub.ID})
	}
	noteTwins(s, stubs)
	return refs, err
}

// noteTwins warns of storage that is registered twice, whose users the source counts apart.
func noteTwins(s *source, stubs []csiStub) {
	type storage struct{ pluginID, externalID string }
	first := map[storage]csiStub{}
	for _, stub := range stubs {
		key := storage{stub.PluginID, stub.ExternalID}
		if twin, found := first[key]; !found {
			first[key] = stub
		} else if stub.ExternalID != "" {
			s.note(Ref{kindCSIVolume, stub.Namespace, stub.ID}, Warning,
				"it is the same storage as volume %q in namespace %q; jobs can use both at once only with a multi-node access_mode", twin.ID, twin.Namespace)
		}
	}
}
