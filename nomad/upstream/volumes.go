package upstream

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/handover"
)

// clientHostVolume is a dynamic host volume, whether created or registered.
type clientHostVolume struct {
	ID, HostPath string
	CreateReq    struct {
		Name string
		// The servers have these.
		ID, Namespace, NodeID, PluginID, Parameters, RequestedCapacityMinBytes, RequestedCapacityMaxBytes dropped
	}
}

func readClientVolumes(c *clientState, node *handover.Node) error {
	// Plugins are found by their tasks, and asked afresh what they can do.
	c.root.pass("dynamicplugins")
	bucket := c.root.bucket("host_volumes_to_create")
	for _, id := range bucket.keys() {
		stored, err := decodeKey[clientHostVolume](&c.decoder, bucket, id)
		if volume := value(stored); err != nil {
			return fmt.Errorf("a dynamic host volume: %w", err)
		} else if volume.ID != id || volume.CreateReq.Name == "" || !path.IsAbs(volume.HostPath) {
			return fmt.Errorf("%s lacks its name or its path", named("the dynamic host volume", id))
		}
		node.HostVolumes = append(node.HostVolumes, handover.HostVolume{ID: id, Name: stored.CreateReq.Name, Path: stored.HostPath})
	}
	return nil
}

// clientCSIVolume is one volume block of an allocation. 1.7 has no namespace.
type clientCSIVolume struct {
	VolumeNamespace, VolumeID, VolumeExternalID, PluginID string
	// MountInfo is set once the volume is published.
	MountInfo struct {
		Source   string
		IsDevice dropped
	}
	// The servers' claim has it.
	ExternalNodeID dropped
}

func readCSIMounts(a *clientAlloc, alloc *handover.Alloc) error {
	stored, err := decodeKey[struct {
		State struct{ CSIVolumes map[string]clientCSIVolume }
	}](&a.decoder, a.bucket, "alloc_volume")
	volumes := value(stored).State.CSIVolumes
	for _, name := range slices.Sorted(maps.Keys(volumes)) {
		if volume := volumes[name]; volume.MountInfo.Source != "" {
			mount, err := volume.convert(name, a.id, a.assigned.Namespace)
			if err != nil {
				return fmt.Errorf("%s: %w", named("volume", name), err)
			}
			alloc.CSIMounts = append(alloc.CSIMounts, mount)
		}
	}
	return err
}

// convert takes apart a path of the form STATE/csi/TYPE/PLUGIN/per-alloc/ALLOC/VOLUME/USAGE.
func (v clientCSIVolume) convert(name, allocID, namespace string) (handover.CSIMount, error) {
	mount := handover.CSIMount{
		Name: name, Namespace: cmp.Or(v.VolumeNamespace, namespace), VolumeID: v.VolumeID, ExternalID: v.VolumeExternalID, PluginID: v.PluginID,
	}
	perAlloc := path.Join("per-alloc", allocID)
	dir, below, _ := strings.Cut(v.MountInfo.Source, "/"+perAlloc+"/")
	for _, kind := range []api.CSIPluginType{api.CSIPluginTypeNode, api.CSIPluginTypeMonolith} {
		if strings.HasSuffix(dir, path.Join("/csi", string(kind), v.PluginID)) {
			mount.PluginType = kind
		}
	}
	if mount.PluginType == "" || mount.ExternalID == "" || !filepath.IsLocal(below) || !filepath.IsLocal(mount.Namespace) {
		return mount, fmt.Errorf("its mount at %.300q is not one that Drover knows", v.MountInfo.Source)
	}
	// 1.7 stages without the namespace, and a later release may have taken such a mount over.
	mount.Target, mount.Stagings = path.Join(perAlloc, below), []string{path.Join("staging", mount.Namespace, below), path.Join("staging", below)}
	return mount, nil
}
