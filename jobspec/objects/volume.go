package objects

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// VolumeType reads only the type from the file of "volume create" or "volume register".
func VolumeType(file string, src []byte) (string, error) {
	var kind string
	if err := decodeFile(file, src, schema.PartialBlock(schema.Keys{"type": schema.Override(&kind, schema.Line)})); err != nil {
		return "", err
	}
	if kind == "" {
		return "", fmt.Errorf(`%s: the file gives no type, such as type = "csi"`, file)
	}
	return kind, nil
}

// ParseCSIVolume reads the file of a CSI volume. The servers validate its values.
func ParseCSIVolume(file string, src []byte) (*api.CSIVolume, error) {
	v := &api.CSIVolume{Secrets: api.CSISecrets{}, Parameters: map[string]string{}, Context: map[string]string{}}
	options, topologies := &api.CSIMountOptions{}, &api.CSITopologyRequest{}
	misplaced := func(d *schema.Decoder, path string, values []hcltree.Node) {
		d.FailAt(values[0].Pos, path, "belongs in a capability block")
	}
	return v, decodeFile(file, src, schema.Block(withAPINames(schema.Keys{
		"type":            schema.Checked(schema.Line),
		"id":              schema.Override(&v.ID, schema.Line),
		"name":            schema.Override(&v.Name, schema.Line),
		"namespace":       schema.Override(&v.Namespace, schema.Line),
		"plugin_id":       schema.Override(&v.PluginID, schema.Line),
		"external_id":     schema.Override(&v.ExternalID, schema.Line),
		"snapshot_id":     schema.Override(&v.SnapshotID, schema.Line),
		"clone_id":        schema.Override(&v.CloneID, schema.Line),
		"capacity_min":    schema.Override(&v.RequestedCapacityMin, volumeSize),
		"capacity_max":    schema.Override(&v.RequestedCapacityMax, volumeSize),
		"secrets":         schema.Map(v.Secrets, nil),
		"parameters":      schema.Map(v.Parameters, nil),
		"context":         schema.Map(v.Context, nil),
		"access_mode":     misplaced,
		"attachment_mode": misplaced,
		"capability": eachVolumeBlock(func() schema.Keys {
			c := &api.CSIVolumeCapability{}
			v.RequestedCapabilities = append(v.RequestedCapabilities, c)
			return schema.Keys{"access_mode": schema.Override(&c.AccessMode, verbatim), "attachment_mode": schema.Override(&c.AttachmentMode, verbatim)}
		}),
		"mount_options": schema.OnPresent(func() { v.MountOptions = options }, schema.Block(withAPINames(schema.Keys{
			"fs_type":     schema.Override(&options.FSType, schema.Line),
			"mount_flags": schema.Append(&options.MountFlags, verbatim),
		}))),
		"topology_request": schema.OnPresent(func() { v.RequestedTopologies = topologies }, schema.Block(schema.Keys{
			"required":  topologyList(&topologies.Required),
			"preferred": topologyList(&topologies.Preferred),
		})),
	})))
}

// eachVolumeBlock declares a repeatable block. next adds an object and returns its keys.
func eachVolumeBlock(next func() schema.Keys) schema.Key {
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		for _, each := range d.Blocks(path, values) {
			schema.Block(withAPINames(next()))(d, path, []hcltree.Node{each})
		}
	}
}

func topologyList(list *[]*api.CSITopology) schema.Key {
	return schema.Block(schema.Keys{"topology": eachVolumeBlock(func() schema.Keys {
		topology := &api.CSITopology{Segments: map[string]string{}}
		*list = append(*list, topology)
		return schema.Keys{"segments": schema.Map(topology.Segments, nil)}
	})})
}

// verbatim accepts any text, so no error can quote a secret.
func verbatim[T ~string](s string) (T, error) { return T(s), nil }

// volumeSize reads "1024", "10G", "10GB" (powers of 1000) and "10GiB" (of 1024).
func volumeSize(s string) (int64, error) {
	if s == "" {
		return 0, schema.ErrBlank
	}
	invalid := fmt.Errorf(`must be a size such as "10GiB" or "500MB", not %s`, schema.Quote(s))
	parts := regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgtpe])(i?))?b?$`).FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if parts == nil {
		return 0, invalid
	}
	size, err := strconv.ParseFloat(parts[1], 64)
	if unit := parts[2]; unit != "" {
		base := map[string]float64{"": 1000, "i": 1024}[parts[3]]
		size *= math.Pow(base, float64(strings.Index("kmgtpe", unit)+1))
	}
	if err != nil || size >= math.MaxInt64 {
		return 0, invalid
	}
	return int64(size), nil
}

// ParseHostVolume reads the file of a dynamic host volume. The servers validate its values.
func ParseHostVolume(file string, src []byte) (*api.HostVolume, error) {
	v := &api.HostVolume{Parameters: map[string]string{}}
	return v, decodeFile(file, src, schema.Block(withAPINames(schema.Keys{
		"type":         schema.Checked(schema.Line),
		"id":           schema.Override(&v.ID, schema.Line),
		"name":         schema.Override(&v.Name, schema.Line),
		"namespace":    schema.Override(&v.Namespace, schema.Line),
		"plugin_id":    schema.Override(&v.PluginID, schema.Line),
		"node_pool":    schema.Override(&v.NodePool, schema.Line),
		"node_id":      schema.Override(&v.NodeID, schema.Line),
		"host_path":    schema.Override(&v.HostPath, schema.Line),
		"capacity":     schema.Override(&v.CapacityBytes, volumeSize),
		"capacity_min": schema.Override(&v.RequestedCapacityMinBytes, volumeSize),
		"capacity_max": schema.Override(&v.RequestedCapacityMaxBytes, volumeSize),
		"parameters":   schema.Map(v.Parameters, nil),
		"capability": eachVolumeBlock(func() schema.Keys {
			c := &api.HostVolumeCapability{}
			v.RequestedCapabilities = append(v.RequestedCapabilities, c)
			return schema.Keys{"access_mode": schema.Override(&c.AccessMode, verbatim), "attachment_mode": schema.Override(&c.AttachmentMode, verbatim)}
		}),
		"constraint": eachVolumeBlock(func() schema.Keys {
			c := &api.Constraint{Operand: "="}
			v.Constraints = append(v.Constraints, c)
			return schema.Keys{"attribute": schema.Override(&c.LTarget, schema.Line), "operator": schema.Override(&c.Operand, schema.Line), "value": schema.Override(&c.RTarget, schema.Line)}
		}),
	})))
}
