package command

import (
	"errors"
	"io/fs"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/jobspec/objects"
)

var _ = register[nodePoolApply](&command{
	name:     "node pool apply",
	args:     "<input>",
	synopsis: "Create or update a node pool",
	help:     `The input is a file, or "-" for standard input. "node pool init" writes an example.`,
	complete: completeFiles("*.hcl", "*.json"),
})

type nodePoolApply struct{}

func (*nodePoolApply) flags(f *flagSet) { f.bool(new(bool), "json", specJSONHelp) }

func (*nodePoolApply) run(c *call, args []string) error {
	pool, err := readSpec(c, args[0], objects.ParseNodePool)
	if err != nil {
		return err
	}
	if _, err := c.client.NodePools().Register(pool, c.write("")); err != nil {
		return failf("Error applying node pool: %w", err)
	}
	c.printf("Successfully applied node pool %q!", pool.Name)
	return nil
}

var _ = register[nodePoolDelete](&command{
	name:     "node pool delete",
	args:     "<node-pool>",
	synopsis: "Delete a node pool that has no nodes and no live jobs",
	complete: completeIDs(contexts.NodePools),
})

type nodePoolDelete struct{}

func (*nodePoolDelete) flags(*flagSet) {}

func (*nodePoolDelete) run(c *call, args []string) error {
	if _, err := c.client.NodePools().Delete(args[0], c.write("")); err != nil {
		return failf("Error deleting node pool: %w", err)
	}
	c.printf("Successfully deleted node pool %q!", args[0])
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

var _ = register[nodePoolInit](&command{
	name:     "node pool init",
	args:     "[<filename>]",
	synopsis: "Write an example node pool file",
	help:     "The file is pool.nomad.hcl or pool.nomad.json unless you name another. A file that exists is never overwritten.",
	local:    true,
})

type nodePoolInit struct {
	out   string
	quiet bool
}

func (o *nodePoolInit) flags(f *flagSet) {
	o.out = "hcl"
	f.string(&o.out, "out=<format>", "The format: hcl or json. Default: hcl.").completes(completeWords("hcl", "json"))
	f.bool(&o.quiet, "quiet", "Print nothing on success.")
}

func (o *nodePoolInit) run(c *call, args []string) error {
	text, known := examplePools[o.out]
	if !known {
		return usagef("The -out flag takes hcl or json, not %q", o.out)
	}
	name := "pool.nomad." + o.out
	if len(args) > 0 {
		name = args[0]
	}
	if err := writeNewFile(name, text); errors.Is(err, fs.ErrExist) {
		return failf("File %q already exists", name)
	} else if err != nil {
		return failf("Failed to write %q: %w", name, err)
	}
	if !o.quiet {
		c.println("Example node pool specification written to " + name)
	}
	return nil
}
