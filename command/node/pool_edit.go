package node

import (
	"errors"
	"io/fs"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/jobspec/objects"
)

var nodePoolApplyCommand = &cli.Command{
	Name:     "node pool apply",
	Args:     "<input>",
	Synopsis: "Create or update a node pool",
	Help:     `The input is a file, or "-" for standard input. "node pool init" writes an example.`,
	Complete: cli.CompleteFiles("*.hcl", "*.json"),
	New:      func() cli.Runner { return new(nodePoolApply) },
}

type nodePoolApply struct{}

func (*nodePoolApply) Flags(f *cli.FlagSet) { f.Bool(new(bool), "json", cli.SpecJSONHelp) }

func (*nodePoolApply) Run(c *cli.Call, args []string) error {
	pool, err := cli.ReadSpec(c, args[0], objects.ParseNodePool)
	if err != nil {
		return err
	}
	if _, err := c.Client.NodePools().Register(pool, c.Write("")); err != nil {
		return cli.Failf("Error applying node pool: %w", err)
	}
	c.Printf("Successfully applied node pool %q!", pool.Name)
	return nil
}

var nodePoolDeleteCommand = &cli.Command{
	Name:     "node pool delete",
	Args:     "<node-pool>",
	Synopsis: "Delete a node pool that has no nodes and no live jobs",
	Complete: cli.CompleteIDs(contexts.NodePools),
	New:      func() cli.Runner { return new(nodePoolDelete) },
}

type nodePoolDelete struct{}

func (*nodePoolDelete) Flags(*cli.FlagSet) {}

func (*nodePoolDelete) Run(c *cli.Call, args []string) error {
	if _, err := c.Client.NodePools().Delete(args[0], c.Write("")); err != nil {
		return cli.Failf("Error deleting node pool: %w", err)
	}
	c.Printf("Successfully deleted node pool %q!", args[0])
	return nil
}

var examplePools = map[string]string{
	"hcl": `# A client joins this pool with node_pool = "example" in its client block.
# A job with the same line runs only on those clients.
node_pool "example" {
  description = "Machines that are set aside"

  meta {
    owner = "platform"
  }

  # Without this block the pool follows the cluster's scheduler settings.
  # scheduler_config {
  #   scheduler_algorithm             = "spread"
  #   memory_oversubscription_enabled = true
  # }
}
`,
	"json": `{
  "Name": "example",
  "Description": "Machines that are set aside",
  "Meta": {
    "owner": "platform"
  }
}
`,
}

var nodePoolInitCommand = &cli.Command{
	Name:     "node pool init",
	Args:     "[<filename>]",
	Synopsis: "Write an example node pool file",
	Help:     "The file is pool.nomad.hcl or pool.nomad.json unless you name another. A file that exists is never overwritten.",
	Local:    true,
	New:      func() cli.Runner { return new(nodePoolInit) },
}

type nodePoolInit struct {
	out   string
	quiet bool
}

func (o *nodePoolInit) Flags(f *cli.FlagSet) {
	o.out = "hcl"
	f.String(&o.out, "out=<format>", "The format: hcl or json. Default: hcl.").Completes(cli.CompleteWords("hcl", "json"))
	f.Bool(&o.quiet, "quiet", "Print nothing on success.")
}

func (o *nodePoolInit) Run(c *cli.Call, args []string) error {
	text, known := examplePools[o.out]
	if !known {
		return cli.Usagef("The -out flag takes hcl or json, not %q", o.out)
	}
	name := "pool.nomad." + o.out
	if len(args) > 0 {
		name = args[0]
	}
	if err := cli.WriteNewFile(name, text, 0o660); errors.Is(err, fs.ErrExist) {
		return cli.Failf("File %q already exists", name)
	} else if err != nil {
		return cli.Failf("Failed to write %q: %w", name, err)
	}
	if !o.quiet {
		c.Println("Example node pool specification written to " + name)
	}
	return nil
}
