package volume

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

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/jobspec/objects"
)

const secretFlagHelp = "A secret for the plugin. Repeat the flag for several."

var (
	//go:embed templates/volume.csi.hcl
	exampleCSIVolume string
	//go:embed templates/volume.csi.json
	exampleCSIVolumeJSON string
)

var csiVolumeType = &volumeType{
	create: createCSIVolume, register: registerCSIVolume, delete: deleteCSIVolume, list: listCSIVolumes, show: showCSIVolume,
	exampleHCL: exampleCSIVolume, exampleJSON: exampleCSIVolumeJSON,
}

func csiVolumePath(id string) string { return "/v1/volume/csi/" + url.PathEscape(id) }

// submitCSIVolume creates or registers a volume. It builds the URL itself, since the api
// module does not escape the ID.
func submitCSIVolume(c *cli.Call, o *volumeSubmission, file string, src []byte, verb, suffix string) (spec, stored *api.CSIVolume, err error) {
	if o.id != "" {
		return nil, nil, cli.Usagef("The -id flag is for host volumes; a CSI volume has its ID in its file")
	}
	if spec, err = objects.ParseCSIVolume(file, src); err != nil {
		return nil, nil, cli.Failf("Error decoding the volume definition: %w", err)
	}
	if spec.ID == "" {
		return nil, nil, cli.Failf("Error decoding the volume definition: %s: the file gives no id", file)
	}
	var answer api.CSIVolumeCreateResponse
	request := api.CSIVolumeCreateRequest{Volumes: []*api.CSIVolume{spec}}
	if _, err := c.Client.Raw().Write(csiVolumePath(spec.ID)+suffix, request, &answer, c.Write(spec.Namespace)); err != nil {
		return nil, nil, cli.Failf("Error %s volume: %w", verb, err)
	}
	if answer.Warnings != "" {
		c.Warnf("Volume Warnings:\n%s", answer.Warnings)
	}
	return spec, append(answer.Volumes, spec)[0], nil
}

func createCSIVolume(c *cli.Call, o *volumeSubmission, file string, src []byte) error {
	spec, stored, err := submitCSIVolume(c, o, file, src, "creating", "/create")
	if err != nil {
		return err
	}
	if spec.ExternalID != "" && spec.ExternalID != stored.ExternalID {
		c.Warnf(`The file's external_id is ignored: the plugin chooses it. To use storage that exists, run "nomad volume register".`)
	}
	c.Printf("Created external volume %s with ID %s", format.Text(stored.ExternalID), stored.ID)
	return nil
}

func registerCSIVolume(c *cli.Call, o *volumeSubmission, file string, src []byte) error {
	spec, _, err := submitCSIVolume(c, o, file, src, "registering", "")
	if err == nil {
		c.Printf("Volume %q registered", spec.ID)
	}
	return err
}

// findCSIVolume returns the volume with that ID, or else the only one with that prefix.
func findCSIVolume(c *cli.Call, prefix string) (*api.CSIVolumeListStub, error) {
	if prefix == "" {
		return nil, cli.Failf("The volume ID must not be empty.")
	}
	q := c.Query("")
	q.Prefix = prefix
	matches, _, err := c.Client.CSIVolumes().List(q)
	if err != nil {
		return nil, cli.Failf("Error listing CSI volumes: %w", err)
	}
	if exact := slices.DeleteFunc(slices.Clone(matches), func(v *api.CSIVolumeListStub) bool { return v.ID != prefix }); len(exact) > 0 {
		matches = exact
	}
	switch len(matches) {
	case 0:
		return nil, cli.Failf("Error listing CSI volumes: %w %q found", errNoVolume, prefix)
	case 1:
		return matches[0], nil
	}
	return nil, cli.Failf("Prefix matched multiple volumes\n\n%s", csiVolumeTable(matches))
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

// pluginPairs parses the values of a repeated key=value flag. They may be secrets, so
// its errors do not quote them.
func pluginPairs(flag string, values []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, pair := range values {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, cli.Usagef("Each -%s must have the form key=value", flag)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// headerSecrets parses -secret flags that are sent in an HTTP header, whose format has no escapes.
func headerSecrets(values []string) (api.CSISecrets, error) {
	for _, pair := range values {
		_, afterComma, _ := strings.Cut(pair, ",")
		if strings.Contains(afterComma, "=") || strings.ContainsFunc(pair, unicode.IsControl) {
			return nil, cli.Usagef(`A -secret cannot hold a control character, or "=" after a comma`)
		}
	}
	return pluginPairs("secret", values)
}

func deleteCSIVolume(c *cli.Call, o *volumeDelete, prefix string) error {
	if o.force {
		return cli.Usagef(`The -force flag is for host volumes; to forget a CSI volume, run "nomad volume deregister -force"`)
	}
	secrets, err := headerSecrets(o.secrets)
	if err != nil {
		return err
	}
	volume, err := findCSIVolume(c, prefix)
	if err != nil {
		return err
	}
	if volume.ID != prefix {
		return cli.Failf("No volume has the ID %q. Deleting destroys data, so it takes the whole ID, such as %q.", prefix, volume.ID)
	}
	request := &api.CSIVolumeDeleteRequest{ExternalVolumeID: volume.ID, Secrets: secrets}
	if err := c.Client.CSIVolumes().DeleteOpts(request, c.Write(volume.Namespace)); err != nil {
		return cli.Failf("Error deleting volume: %w", err)
	}
	c.Printf("Successfully deleted volume %q!", volume.ID)
	return nil
}

var volumeDeregisterCommand = &cli.Command{
	Name:     "volume deregister",
	Args:     "<volume>",
	Synopsis: "Forget a CSI volume, and keep its data",
	Help:     "A volume that is in use is not deregistered.",
	Complete: cli.CompleteIDs(contexts.Volumes),
	New:      func() cli.Runner { return new(volumeDeregister) },
}

type volumeDeregister struct{ force bool }

func (o *volumeDeregister) Flags(f *cli.FlagSet) {
	f.Bool(&o.force, "force", "Give up unmounts and detaches that are still due for ended allocations. It asks first.")
}

func (o *volumeDeregister) Run(c *cli.Call, args []string) error {
	volume, err := findCSIVolume(c, args[0])
	if err != nil {
		return err
	}
	if o.force {
		if yes, err := c.Confirm(fmt.Sprintf("Are you sure you want to force deregister volume %q?", volume.ID), "volume deregister"); !yes {
			return err
		}
	}
	if err := c.Client.CSIVolumes().Deregister(volume.ID, o.force, c.Write(volume.Namespace)); err != nil {
		return cli.Failf("Error deregistering volume: %w", err)
	}
	c.Printf("Successfully deregistered volume %q!", volume.ID)
	return nil
}

var volumeDetachCommand = &cli.Command{
	Name:     "volume detach",
	Args:     "<volume> <node>",
	Synopsis: "Detach a CSI volume from a node",
	Help: `It unmounts what ended allocations have left on the node, has the controller detach the
		volume, and waits for both. It never takes a volume from a running allocation.`,
	Complete: cli.CompleteIDs(contexts.Volumes),
	New:      func() cli.Runner { return new(volumeDetach) },
}

type volumeDetach struct{}

func (*volumeDetach) Flags(*cli.FlagSet) {}

func (*volumeDetach) Run(c *cli.Call, args []string) error {
	volume, err := findCSIVolume(c, args[0])
	if err != nil {
		return err
	}
	// The node may have been garbage collected. Then only its whole ID works.
	nodeID := args[1]
	if node, err := lookup.Node(c, nodeID); err == nil {
		nodeID = node.ID
	} else if len(nodeID) != len("00000000-0000-0000-0000-000000000000") {
		return err
	}
	if err := c.Client.CSIVolumes().Detach(volume.ID, url.QueryEscape(nodeID), c.Write(volume.Namespace)); err != nil {
		return cli.Failf("Error detaching volume: %w", err)
	}
	return nil
}
