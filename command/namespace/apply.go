package namespace

import (
	"net/url"
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/jobspec/objects"
)

var namespaceApplyCommand = &cli.Command{
	Name:     "namespace apply",
	Args:     "<input>",
	Synopsis: "Create or update a namespace",
	Help: `The input is a file, "-" for standard input, or else a name. A file replaces the whole
		namespace; a name changes only what the flags give. A file looks like this:

  name        = "web"
  description = "Public sites"
  capabilities {
    disabled_task_drivers = ["raw_exec"]
  }
  meta {
    owner = "platform"
  }`,
	Complete: cli.CompleteFiles("*.hcl", "*.json"),
	New:      func() cli.Runner { return new(namespaceApply) },
}

type namespaceApply struct {
	description, quota string
	json               bool
}

func (o *namespaceApply) Flags(f *cli.FlagSet) {
	f.String(&o.description, "description=<text>", "The description of a namespace that is given by name.")
	f.String(&o.quota, "quota=<quota>", "The quota of a namespace that is given by name. Drover's servers have no quotas.")
	f.Bool(&o.json, "json", cli.SpecJSONHelp)
}

func (o *namespaceApply) Run(c *cli.Call, args []string) error {
	read := o.fromName
	// A name has no dot or slash, so such an input is a path even if the file is missing.
	if info, err := os.Stat(args[0]); err == nil && !info.IsDir() || args[0] == "-" || o.json || strings.ContainsAny(args[0], `./\`) {
		read = o.fromFile
	}
	namespace, err := read(c, args[0])
	if err != nil {
		return err
	}
	if _, err := c.Client.Namespaces().Register(namespace, c.Write("")); err != nil {
		return cli.Failf("Error applying namespace: %w", err)
	}
	c.Printf("Successfully applied namespace %q!", namespace.Name)
	return nil
}

func (o *namespaceApply) fromFile(c *cli.Call, path string) (*api.Namespace, error) {
	if c.Flags.Given("description") || c.Flags.Given("quota") {
		c.Warnf("The -description and -quota flags are ignored, because %q is a file.", path)
	}
	return cli.ReadSpec(c, path, objects.ParseNamespace)
}

func (o *namespaceApply) fromName(c *cli.Call, name string) (*api.Namespace, error) {
	if name == "" {
		return nil, cli.Usagef("The namespace's name must not be empty")
	}
	namespace, _, err := c.Client.Namespaces().Info(url.PathEscape(name), c.Query(""))
	if cli.IsNotFound(err) {
		namespace = &api.Namespace{Name: name}
	} else if err != nil {
		return nil, cli.Failf("Error looking up namespace: %w", err)
	}
	if c.Flags.Given("description") {
		namespace.Description = o.description
	}
	if c.Flags.Given("quota") {
		namespace.Quota = o.quota
	}
	return namespace, nil
}
