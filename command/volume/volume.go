package volume

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/jobspec/objects"
)

// A volumeType is what the volume commands do for one type of volume.
type volumeType struct {
	create, register func(c *cli.Call, o *volumeSubmission, file string, src []byte) error
	delete           func(c *cli.Call, o *volumeDelete, prefix string) error
	// list prints a heading and the volumes, or for -json and -t only the data.
	list func(c *cli.Call, o *volumeStatus) error
	// show fails with errNoVolume if nothing has the prefix.
	show                    func(c *cli.Call, o *volumeStatus, prefix string) error
	exampleHCL, exampleJSON string
}

var volumeTypes = map[string]*volumeType{
	api.CSIVolumeTypeCSI:  csiVolumeType,
	api.CSIVolumeTypeHost: hostVolumeType,
}

var errNoVolume = errors.New("no volumes with prefix or ID")

func findVolumeType(name string) (*volumeType, error) {
	if kind := volumeTypes[strings.ToLower(name)]; kind != nil {
		return kind, nil
	}
	return nil, cli.Failf("The volume type must be %s, not %q.", strings.Join(slices.Sorted(maps.Keys(volumeTypes)), " or "), name)
}

// volumeSubmission holds the flags of the commands that read a volume's file.
type volumeSubmission struct {
	id     string
	detach bool
}

func (o *volumeSubmission) Flags(f *cli.FlagSet) {
	f.String(&o.id, "id=<id>", "The host volume to update. A CSI volume has its ID in its file.")
	f.Unsupported("policy-override", "Drover has no Sentinel policies")
}

func (o *volumeSubmission) read(c *cli.Call, path string) (kind *volumeType, file string, src []byte, err error) {
	if src, err = c.ReadSource(path, cli.MaxSpecBytes); err != nil {
		return nil, "", nil, cli.Failf("Failed to read input: %w", err)
	}
	if file = path; path == "-" {
		file = "stdin"
	}
	name, err := objects.VolumeType(file, src)
	if err != nil {
		return nil, "", nil, cli.Failf("Error parsing the volume type: %w", err)
	}
	kind, err = findVolumeType(name)
	return kind, file, src, err
}

var volumeCreateCommand = &cli.Command{
	Name:     "volume create",
	Args:     "<input>",
	Synopsis: "Have a plugin create a volume",
	Help: `The input is a file in HCL or JSON, or "-" for standard input. "nomad volume init" writes
		an example. For a volume that exists, the command updates it, and expands it if capacity_min has grown.`,
	Complete: cli.CompleteFiles("*.hcl", "*.json"),
	New:      func() cli.Runner { return new(volumeCreate) },
}

type volumeCreate struct{ volumeSubmission }

func (o *volumeCreate) Flags(f *cli.FlagSet) {
	o.volumeSubmission.Flags(f)
	f.Bool(&o.detach, "detach", "Do not wait for a host volume to be ready.")
	f.Verbose()
}

func (o *volumeCreate) Run(c *cli.Call, args []string) error {
	kind, file, src, err := o.read(c, args[0])
	if err != nil {
		return err
	}
	return kind.create(c, &o.volumeSubmission, file, src)
}

var volumeRegisterCommand = &cli.Command{
	Name:     "volume register",
	Args:     "<input>",
	Synopsis: "Offer storage that exists to jobs",
	Help: `The input is a file in HCL or JSON, or "-" for standard input. For a volume that is
		registered, the command updates it, and expands it if capacity_min has grown.`,
	Complete: cli.CompleteFiles("*.hcl", "*.json"),
	New:      func() cli.Runner { return new(volumeRegister) },
}

type volumeRegister struct{ volumeSubmission }

func (o *volumeRegister) Run(c *cli.Call, args []string) error {
	kind, file, src, err := o.read(c, args[0])
	if err != nil {
		return err
	}
	return kind.register(c, &o.volumeSubmission, file, src)
}

var volumeDeleteCommand = &cli.Command{
	Name:     "volume delete",
	Args:     "<volume>",
	Synopsis: "Destroy a volume and its data",
	Help:     `A volume that is in use is not deleted. To keep the data, use "nomad volume deregister".`,
	Complete: cli.CompleteIDs(contexts.Volumes),
	New:      func() cli.Runner { return new(volumeDelete) },
}

type volumeDelete struct {
	kind    string
	force   bool
	secrets []string
}

func (o *volumeDelete) Flags(f *cli.FlagSet) {
	f.String(&o.kind, "type=<type>", "The type of the volume: csi, the default, or host.")
	f.Bool(&o.force, "force", "Forget a host volume whose node is gone.")
	f.Strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
}

func (o *volumeDelete) Run(c *cli.Call, args []string) error {
	kind, err := findVolumeType(cmp.Or(o.kind, api.CSIVolumeTypeCSI))
	if err != nil {
		return err
	}
	return kind.delete(c, o, args[0])
}

var volumeStatusCommand = &cli.Command{
	Name:     "volume status",
	Args:     "[<volume>]",
	Synopsis: "List volumes, or show one",
	Help:     "With -verbose, the list also has the volumes that each CSI plugin knows of.",
	Complete: cli.CompleteIDs(contexts.Volumes),
	New:      func() cli.Runner { return new(volumeStatus) },
}

type volumeStatus struct {
	kind, node, pool string
	short            bool
	data             cli.DataFlags
}

func (o *volumeStatus) Flags(f *cli.FlagSet) {
	f.String(&o.kind, "type=<type>", "Look only at this type of volume: csi or host.")
	f.String(&o.node, "node=<node>", "List only the volumes on this node.")
	f.String(&o.pool, "node-pool=<pool>", "List only the host volumes in this node pool.")
	f.Bool(&o.short, "short", "Leave out a volume's capabilities and allocations.")
	f.Verbose()
	o.data.Flags(f)
}

func (o *volumeStatus) Run(c *cli.Call, args []string) error {
	names := slices.Sorted(maps.Keys(volumeTypes))
	slices.Reverse(names)
	if o.kind != "" {
		names = []string{o.kind}
	}
	var missing error
	for i, name := range names {
		kind, err := findVolumeType(name)
		switch {
		case err != nil:
			return err
		case len(args) > 0:
			if missing = kind.show(c, o, args[0]); !errors.Is(missing, errNoVolume) {
				return missing
			}
			continue
		case i > 0 && !o.data.Wanted():
			c.Println("")
		}
		if err := kind.list(c, o); err != nil {
			return err
		}
	}
	return missing
}

var volumeInitCommand = &cli.Command{
	Name:     "volume init",
	Args:     "[<filename>]",
	Synopsis: "Write an example volume file",
	Help:     "The file is volume.hcl or volume.json unless you name another. A file that exists is never overwritten.",
	Local:    true,
	New:      func() cli.Runner { return new(volumeInit) },
}

type volumeInit struct {
	kind string
	json bool
}

func (o *volumeInit) Flags(f *cli.FlagSet) {
	f.String(&o.kind, "type=<type>", "The type of the volume: csi, the default, or host.")
	f.Bool(&o.json, "json", "Write JSON.")
}

func (o *volumeInit) Run(c *cli.Call, args []string) error {
	kind, err := findVolumeType(cmp.Or(o.kind, api.CSIVolumeTypeCSI))
	if err != nil {
		return err
	}
	name, text := "volume.hcl", kind.exampleHCL
	if o.json {
		name, text = "volume.json", kind.exampleJSON
	}
	if len(args) > 0 {
		name = args[0]
	}
	if err := cli.WriteNewFile(name, text, 0o660); errors.Is(err, fs.ErrExist) {
		return cli.Failf("Volume specification %q already exists", name)
	} else if err != nil {
		return cli.Failf("Failed to write %q: %w", name, err)
	}
	c.Println("Example volume specification written to " + name)
	return nil
}
