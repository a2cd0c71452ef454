package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// VolumeType reads only the type from the file of "volume create" or "volume register".
func VolumeType(file string, src []byte) (string, error) {
	var kind string
	quietly := func(*loader, place, string, string, ...any) {}
	if err := loadSpec(file, src, blockWith(keys{"type": override(&kind, line)}, quietly)); err != nil {
		return "", err
	}
	if kind == "" {
		return "", fmt.Errorf(`%s: the file gives no type, such as type = "csi"`, file)
	}
	return kind, nil
}

func loadSpec(file string, src []byte, contents key) error {
	tree, err := parse(file, src)
	if err != nil {
		return err
	}
	l := &loader{origin: map[string]place{}}
	contents(l, "", []node{tree})
	return errors.Join(l.errs...)
}

// ParseCSIVolume reads the file of a CSI volume. The servers judge its values.
func ParseCSIVolume(file string, src []byte) (*api.CSIVolume, error) {
	v := &api.CSIVolume{Secrets: api.CSISecrets{}, Parameters: map[string]string{}, Context: map[string]string{}}
	options, topologies := &api.CSIMountOptions{}, &api.CSITopologyRequest{}
	misplaced := func(l *loader, path string, values []node) {
		l.fail(values[0].at, path, "belongs in a capability block")
	}
	return v, loadSpec(file, src, block(spelledBothWays(keys{
		"type":            checked(line),
		"id":              override(&v.ID, line),
		"name":            override(&v.Name, line),
		"namespace":       override(&v.Namespace, line),
		"plugin_id":       override(&v.PluginID, line),
		"external_id":     override(&v.ExternalID, line),
		"snapshot_id":     override(&v.SnapshotID, line),
		"clone_id":        override(&v.CloneID, line),
		"capacity_min":    override(&v.RequestedCapacityMin, volumeSize),
		"capacity_max":    override(&v.RequestedCapacityMax, volumeSize),
		"secrets":         mapping(v.Secrets, anyVolumeEntry),
		"parameters":      mapping(v.Parameters, anyVolumeEntry),
		"context":         mapping(v.Context, anyVolumeEntry),
		"access_mode":     misplaced,
		"attachment_mode": misplaced,
		"capability": eachVolumeBlock(func() keys {
			c := &api.CSIVolumeCapability{}
			v.RequestedCapabilities = append(v.RequestedCapabilities, c)
			return keys{"access_mode": override(&c.AccessMode, verbatim), "attachment_mode": override(&c.AttachmentMode, verbatim)}
		}),
		"mount_options": after(func() { v.MountOptions = options }, block(spelledBothWays(keys{
			"fs_type":     override(&options.FSType, line),
			"mount_flags": appended(&options.MountFlags, verbatim),
		}))),
		"topology_request": after(func() { v.RequestedTopologies = topologies }, block(keys{
			"required":  topologyList(&topologies.Required),
			"preferred": topologyList(&topologies.Preferred),
		})),
	})))
}

// eachVolumeBlock declares a block that stands for one more object each time it is repeated.
func eachVolumeBlock(next func() keys) key {
	return func(l *loader, path string, values []node) {
		for _, each := range l.blocks(path, values) {
			block(spelledBothWays(next()))(l, path, []node{each})
		}
	}
}

func topologyList(list *[]*api.CSITopology) key {
	return block(keys{"topology": eachVolumeBlock(func() keys {
		topology := &api.CSITopology{Segments: map[string]string{}}
		*list = append(*list, topology)
		return keys{"segments": mapping(topology.Segments, anyVolumeEntry)}
	})})
}

func anyVolumeEntry(_, _ string) error { return nil }

// verbatim has no error that could show a secret.
func verbatim[T ~string](s string) (T, error) { return T(s), nil }

// volumeSize reads "1024", "10G", "10GB" (powers of 1000) and "10GiB" (of 1024).
func volumeSize(s string) (int64, error) {
	if s == "" {
		return 0, errBlank
	}
	invalid := fmt.Errorf(`must be a size such as "10GiB" or "500MB", not %s`, quote(s))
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
