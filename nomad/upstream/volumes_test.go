package upstream

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
)

type volumeFields = map[string]any

func packVolume(t testing.TB, fields volumeFields) (encoded []byte) {
	must.NoError(t, codec.NewEncoderBytes(&encoded, new(codec.MsgpackHandle)).Encode(fields))
	return encoded
}

func packMount(t testing.TB, info any) []byte {
	return packVolume(t, volumeFields{"State": volumeFields{"CSIVolumes": volumeFields{"data": volumeFields{
		"ExternalNodeID": "", "MountInfo": info, "PluginID": "p", "VolumeExternalID": "vol-1", "VolumeID": "one[0]",
	}}}})
}

func mountsIn(encoded []byte) ([]handover.CSIMount, error) {
	stored := &clientAlloc{clientState: new(clientState), id: "a1", bucket: newClientBucket(), assigned: &model.Allocation{Namespace: "ns"}}
	stored.bucket.values["alloc_volume"] = encoded
	var alloc handover.Alloc
	err := readCSIMounts(stored, &alloc)
	return alloc.CSIMounts, err
}

func hostVolumesIn(encoded []byte) ([]handover.HostVolume, error) {
	stored, bucket := &clientState{root: newClientBucket()}, newClientBucket()
	stored.root.buckets["host_volumes_to_create"], bucket.values["v1"] = bucket, encoded
	var node handover.Node
	err := readClientVolumes(stored, &node)
	return node.HostVolumes, err
}

const mountSource = "/data/client/csi/monolith/p/per-alloc/a1/one[0]/ro-block-device-single-node-reader-only"

func TestCSIMountsOfAClient(t *testing.T) {
	mounts, err := mountsIn(packMount(t, volumeFields{"IsDevice": true, "Source": mountSource}))
	must.NoError(t, err)
	const below = "one[0]/ro-block-device-single-node-reader-only"
	must.Eq(t, []handover.CSIMount{{
		Name: "data", Namespace: "ns", VolumeID: "one[0]", ExternalID: "vol-1", PluginID: "p", PluginType: api.CSIPluginTypeMonolith,
		Target: "per-alloc/a1/" + below, Stagings: []string{"staging/ns/" + below, "staging/" + below},
	}}, mounts)

	mounts, err = mountsIn(packMount(t, nil))
	must.NoError(t, err)
	must.SliceEmpty(t, mounts, must.Sprint("it was claimed, and not yet mounted"))

	for _, source := range []string{"/elsewhere", "/c/csi/node/p/per-alloc/a2/v/u", "/c/csi/node/p/per-alloc/a1/../../../x"} {
		_, err = mountsIn(packMount(t, volumeFields{"Source": source}))
		must.ErrorContains(t, err, source)
	}
	_, err = mountsIn(packMount(t, volumeFields{"Source": mountSource, "Novel": 1}))
	must.ErrorContains(t, err, "Novel")
}

func packHostVolume(t testing.TB, path string) []byte {
	return packVolume(t, volumeFields{"ID": "v1", "HostPath": path, "CreateReq": volumeFields{"ID": "v1", "Name": "db", "PluginID": "mkdir", "Parameters": nil}})
}

func TestHostVolumesOfAClient(t *testing.T) {
	volumes, err := hostVolumesIn(packHostVolume(t, "/srv/db"))
	must.NoError(t, err)
	must.Eq(t, []handover.HostVolume{{ID: "v1", Name: "db", Path: "/srv/db"}}, volumes)
	_, err = hostVolumesIn(packHostVolume(t, ""))
	must.ErrorContains(t, err, `volume "v1" lacks`)
}

func FuzzClientVolumes(f *testing.F) {
	f.Add(packMount(f, volumeFields{"Source": mountSource}))
	f.Add(packHostVolume(f, "/srv/db"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		mounts, _ := mountsIn(encoded)
		for _, mount := range mounts {
			for _, path := range append(mount.Stagings, mount.Target) {
				must.True(t, filepath.IsLocal(path))
			}
		}
		volumes, _ := hostVolumesIn(encoded)
		for _, volume := range volumes {
			must.StrHasPrefix(t, "/", volume.Path)
		}
	})
}
