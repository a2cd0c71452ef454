package command

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/jobspec/objects"
)

var _ = registerGroup("volume", "Create, inspect and remove volumes")

// A volumeType is what the volume commands do for one type of volume.
type volumeType struct {
	create, register func(c *call, o *volumeSubmission, file string, src []byte) error
	delete           func(c *call, o *volumeDelete, prefix string) error
	// list prints a heading and the volumes, or for -json and -t only the data.
	list func(c *call, o *volumeStatus) error
	// show fails with errNoVolume if nothing has the prefix.
	show                    func(c *call, o *volumeStatus, prefix string) error
	exampleHCL, exampleJSON string
}

var volumeTypes = map[string]*volumeType{}

// addVolumeType is called from the file that has the type.
func addVolumeType(name string, kind *volumeType) struct{} {
	volumeTypes[name] = kind
	return struct{}{}
}

var errNoVolume = errors.New("no volumes with prefix or ID")

func findVolumeType(name string) (*volumeType, error) {
	if kind := volumeTypes[strings.ToLower(name)]; kind != nil {
		return kind, nil
	}
	return nil, failf("The volume type must be %s, not %q.", strings.Join(slices.Sorted(maps.Keys(volumeTypes)), " or "), name)
}

// volumeSubmission holds the flags of the commands that read a volume's file.
type volumeSubmission struct {
	id     string
	detach bool
}

func (o *volumeSubmission) flags(f *flagSet) {
	f.string(&o.id, "id=<id>", "The host volume to update. A CSI volume has its ID in its file.")
	f.unsupported("policy-override", "Drover has no Sentinel policies")
}

func (o *volumeSubmission) read(c *call, path string) (kind *volumeType, file string, src []byte, err error) {
	if src, err = c.readSource(path, maxSpecBytes); err != nil {
		return nil, "", nil, failf("Failed to read input: %w", err)
	}
	if file = path; path == "-" {
		file = "stdin"
	}
	name, err := objects.VolumeType(file, src)
	if err != nil {
		return nil, "", nil, failf("Error parsing the volume type: %w", err)
	}
	kind, err = findVolumeType(name)
	return kind, file, src, err
}

var _ = register[volumeCreate](&command{
	name:     "volume create",
	args:     "<input>",
	synopsis: "Have a plugin create a volume",
	help: `The input is a file in HCL or JSON, or "-" for standard input. "nomad volume init" writes
		an example. For a volume that exists, the command updates it, and expands it if capacity_min has grown.`,
	complete: completeFiles("*.hcl", "*.json"),
})

type volumeCreate struct{ volumeSubmission }

func (o *volumeCreate) flags(f *flagSet) {
	o.volumeSubmission.flags(f)
	f.bool(&o.detach, "detach", "Do not wait for a host volume to be ready.")
	f.verbose()
}

func (o *volumeCreate) run(c *call, args []string) error {
	kind, file, src, err := o.read(c, args[0])
	if err != nil {
		return err
	}
	return kind.create(c, &o.volumeSubmission, file, src)
}

var _ = register[volumeRegister](&command{
	name:     "volume register",
	args:     "<input>",
	synopsis: "Offer storage that exists to jobs",
	help: `The input is a file in HCL or JSON, or "-" for standard input. For a volume that is
		registered, the command updates it, and expands it if capacity_min has grown.`,
	complete: completeFiles("*.hcl", "*.json"),
})

type volumeRegister struct{ volumeSubmission }

func (o *volumeRegister) run(c *call, args []string) error {
	kind, file, src, err := o.read(c, args[0])
	if err != nil {
		return err
	}
	return kind.register(c, &o.volumeSubmission, file, src)
}

var _ = register[volumeDelete](&command{
	name:     "volume delete",
	args:     "<volume>",
	synopsis: "Destroy a volume and its data",
	help:     `A volume that is in use is not deleted. To keep the data, use "nomad volume deregister".`,
	complete: completeIDs(contexts.Volumes),
})

type volumeDelete struct {
	kind    string
	force   bool
	secrets []string
}

func (o *volumeDelete) flags(f *flagSet) {
	f.string(&o.kind, "type=<type>", "The type of the volume: csi, the default, or host.")
	f.bool(&o.force, "force", "Forget a host volume whose node is gone.")
	f.strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
}

func (o *volumeDelete) run(c *call, args []string) error {
	kind, err := findVolumeType(cmp.Or(o.kind, api.CSIVolumeTypeCSI))
	if err != nil {
		return err
	}
	return kind.delete(c, o, args[0])
}

var _ = register[volumeStatus](&command{
	name:     "volume status",
	args:     "[<volume>]",
	synopsis: "List volumes, or show one",
	help:     "With -verbose, the list also has the volumes that each CSI plugin knows of.",
	complete: completeIDs(contexts.Volumes),
})

type volumeStatus struct {
	kind, node, pool string
	short            bool
	data             dataFlags
}

func (o *volumeStatus) flags(f *flagSet) {
	f.string(&o.kind, "type=<type>", "Look only at this type of volume: csi or host.")
	f.string(&o.node, "node=<node>", "List only the volumes on this node.")
	f.string(&o.pool, "node-pool=<pool>", "List only the host volumes in this node pool.")
	f.bool(&o.short, "short", "Leave out a volume's capabilities and allocations.")
	f.verbose()
	o.data.flags(f)
}

func (o *volumeStatus) run(c *call, args []string) error {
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
		case i > 0 && !o.data.wanted():
			c.println("")
		}
		if err := kind.list(c, o); err != nil {
			return err
		}
	}
	return missing
}

var _ = register[volumeInit](&command{
	name:     "volume init",
	args:     "[<filename>]",
	synopsis: "Write an example volume file",
	help:     "The file is volume.hcl or volume.json unless you name another. A file that exists is never overwritten.",
	local:    true,
})

type volumeInit struct {
	kind string
	json bool
}

func (o *volumeInit) flags(f *flagSet) {
	f.string(&o.kind, "type=<type>", "The type of the volume: csi, the default, or host.")
	f.bool(&o.json, "json", "Write JSON.")
}

func (o *volumeInit) run(c *call, args []string) error {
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
	if err := writeNewFile(name, text); errors.Is(err, fs.ErrExist) {
		return failf("Volume specification %q already exists", name)
	} else if err != nil {
		return failf("Failed to write %q: %w", name, err)
	}
	c.println("Example volume specification written to " + name)
	return nil
}
