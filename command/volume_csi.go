package command

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
	"github.com/drover/drover/jobspec/objects"
)

const secretFlagHelp = "A secret for the plugin. Repeat the flag for several."

var (
	//go:embed templates/volume.csi.hcl
	exampleCSIVolume string
	//go:embed templates/volume.csi.json
	exampleCSIVolumeJSON string
)

var _ = addVolumeType(api.CSIVolumeTypeCSI, &volumeType{
	create: createCSIVolume, register: registerCSIVolume, delete: deleteCSIVolume, list: listCSIVolumes, show: showCSIVolume,
	exampleHCL: exampleCSIVolume, exampleJSON: exampleCSIVolumeJSON,
})

func csiVolumePath(id string) string { return "/v1/volume/csi/" + url.PathEscape(id) }

// submitCSIVolume writes the path itself, since the api module does not escape the ID.
func submitCSIVolume(c *call, o *volumeSubmission, file string, src []byte, verb, suffix string) (spec, stored *api.CSIVolume, err error) {
	if o.id != "" {
		return nil, nil, usagef("The -id flag is for host volumes; a CSI volume has its ID in its file")
	}
	if spec, err = objects.ParseCSIVolume(file, src); err != nil {
		return nil, nil, failf("Error decoding the volume definition: %w", err)
	}
	if spec.ID == "" {
		return nil, nil, failf("Error decoding the volume definition: %s: the file gives no id", file)
	}
	var answer api.CSIVolumeCreateResponse
	request := api.CSIVolumeCreateRequest{Volumes: []*api.CSIVolume{spec}}
	if _, err := c.client.Raw().Write(csiVolumePath(spec.ID)+suffix, request, &answer, c.write(spec.Namespace)); err != nil {
		return nil, nil, failf("Error %s volume: %w", verb, err)
	}
	if answer.Warnings != "" {
		c.warnf("Volume Warnings:\n%s", answer.Warnings)
	}
	return spec, append(answer.Volumes, spec)[0], nil
}

func createCSIVolume(c *call, o *volumeSubmission, file string, src []byte) error {
	spec, stored, err := submitCSIVolume(c, o, file, src, "creating", "/create")
	if err != nil {
		return err
	}
	if spec.ExternalID != "" && spec.ExternalID != stored.ExternalID {
		c.warnf(`The file's external_id is ignored: the plugin chooses it. To use storage that exists, run "nomad volume register".`)
	}
	c.printf("Created external volume %s with ID %s", format.Text(stored.ExternalID), stored.ID)
	return nil
}

func registerCSIVolume(c *call, o *volumeSubmission, file string, src []byte) error {
	spec, _, err := submitCSIVolume(c, o, file, src, "registering", "")
	if err == nil {
		c.printf("Volume %q registered", spec.ID)
	}
	return err
}

// findCSIVolume returns the volume with that ID, or else the only one with that prefix.
func (c *call) findCSIVolume(prefix string) (*api.CSIVolumeListStub, error) {
	if prefix == "" {
		return nil, failf("The volume ID must not be empty.")
	}
	q := c.query("")
	q.Prefix = prefix
	matches, _, err := c.client.CSIVolumes().List(q)
	if err != nil {
		return nil, failf("Error listing CSI volumes: %w", err)
	}
	if exact := slices.DeleteFunc(slices.Clone(matches), func(v *api.CSIVolumeListStub) bool { return v.ID != prefix }); len(exact) > 0 {
		matches = exact
	}
	switch len(matches) {
	case 0:
		return nil, failf("Error listing CSI volumes: %w %q found", errNoVolume, prefix)
	case 1:
		return matches[0], nil
	}
	return nil, failf("Prefix matched multiple volumes\n\n%s", csiVolumeTable(matches))
}

func csiVolumeTable(volumes []*api.CSIVolumeListStub) string {
	slices.SortFunc(volumes, func(a, b *api.CSIVolumeListStub) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Namespace, b.Namespace))
	})
	table := format.NewTable("ID|Name|Namespace|Plugin ID|Schedulable|Access Mode")
	for _, v := range volumes {
		table.Row(v.ID, v.Name, v.Namespace, v.PluginID, v.Schedulable, v.AccessMode)
	}
	return table.String()
}

// pluginPairs reads the values of a repeated key=value flag. Its errors show none of them.
func pluginPairs(flag string, values []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, pair := range values {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, usagef("Each -%s must have the form key=value", flag)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// headerSecrets reads -secret flags that travel in a header, which has no escapes.
func headerSecrets(values []string) (api.CSISecrets, error) {
	for _, pair := range values {
		_, afterComma, _ := strings.Cut(pair, ",")
		if strings.Contains(afterComma, "=") || strings.ContainsFunc(pair, unicode.IsControl) {
			return nil, usagef(`A -secret cannot hold a control character, or "=" after a comma`)
		}
	}
	return pluginPairs("secret", values)
}

func deleteCSIVolume(c *call, o *volumeDelete, prefix string) error {
	if o.force {
		return usagef(`The -force flag is for host volumes; to forget a CSI volume, run "nomad volume deregister -force"`)
	}
	secrets, err := headerSecrets(o.secrets)
	if err != nil {
		return err
	}
	volume, err := c.findCSIVolume(prefix)
	if err != nil {
		return err
	}
	if volume.ID != prefix {
		return failf("No volume has the ID %q. Deleting destroys data, so it takes the whole ID, such as %q.", prefix, volume.ID)
	}
	request := &api.CSIVolumeDeleteRequest{ExternalVolumeID: volume.ID, Secrets: secrets}
	if err := c.client.CSIVolumes().DeleteOpts(request, c.write(volume.Namespace)); err != nil {
		return failf("Error deleting volume: %w", err)
	}
	c.printf("Successfully deleted volume %q!", volume.ID)
	return nil
}

var _ = register[volumeDeregister](&command{
	name:     "volume deregister",
	args:     "<volume>",
	synopsis: "Forget a CSI volume, and keep its data",
	help:     "A volume that is in use is not deregistered.",
	complete: completeIDs(contexts.Volumes),
})

type volumeDeregister struct{ force bool }

func (o *volumeDeregister) flags(f *flagSet) {
	f.bool(&o.force, "force", "Give up unmounts and detaches that are still due for ended allocations. It asks first.")
}

func (o *volumeDeregister) run(c *call, args []string) error {
	volume, err := c.findCSIVolume(args[0])
	if err != nil {
		return err
	}
	if o.force {
		if yes, err := c.confirm(fmt.Sprintf("Are you sure you want to force deregister volume %q?", volume.ID), "volume deregister"); !yes {
			return err
		}
	}
	if err := c.client.CSIVolumes().Deregister(volume.ID, o.force, c.write(volume.Namespace)); err != nil {
		return failf("Error deregistering volume: %w", err)
	}
	c.printf("Successfully deregistered volume %q!", volume.ID)
	return nil
}

var _ = register[volumeDetach](&command{
	name:     "volume detach",
	args:     "<volume> <node>",
	synopsis: "Detach a CSI volume from a node",
	help: `It unmounts what ended allocations have left on the node, has the controller detach the
		volume, and waits for both. It never takes a volume from a running allocation.`,
	complete: completeIDs(contexts.Volumes),
})

type volumeDetach struct{}

func (*volumeDetach) flags(*flagSet) {}

func (*volumeDetach) run(c *call, args []string) error {
	volume, err := c.findCSIVolume(args[0])
	if err != nil {
		return err
	}
	// The servers may have forgotten the node, and then know only its whole ID.
	nodeID := args[1]
	if node, err := c.findNode(nodeID); err == nil {
		nodeID = node.ID
	} else if len(nodeID) != len("00000000-0000-0000-0000-000000000000") {
		return err
	}
	if err := c.client.CSIVolumes().Detach(volume.ID, url.QueryEscape(nodeID), c.write(volume.Namespace)); err != nil {
		return failf("Error detaching volume: %w", err)
	}
	return nil
}
