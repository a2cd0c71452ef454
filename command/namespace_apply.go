package command

import (
	"net/url"
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/objects"
)

const (
	maxSpecBytes = 1 << 20
	specJSONHelp = "Read the file as JSON. A file that starts with { is read so anyway."
)

// readSpec reads a namespace or node pool from a file, or from standard input for "-".
func readSpec[T any](c *call, path string, parse func(string, []byte) (*T, error)) (*T, error) {
	src, err := c.readSource(path, maxSpecBytes)
	if err != nil {
		return nil, failf("Failed to read input: %w", err)
	}
	if path == "-" {
		path = "stdin"
	}
	spec, err := parse(path, src)
	if err != nil {
		return nil, failf("Failed to parse input content: %w", err)
	}
	return spec, nil
}

var _ = register[namespaceApply](&command{
	name:     "namespace apply",
	args:     "<input>",
	synopsis: "Create or update a namespace",
	help: `The input is a file, "-" for standard input, or else a name. A file replaces the whole
		namespace; a name changes only what the flags give. A file looks like this:

  name        = "web"
  description = "Public sites"
  capabilities {
    disabled_task_drivers = ["raw_exec"]
  }
  meta {
    owner = "platform"
  }`,
	complete: completeFiles("*.hcl", "*.json"),
})

type namespaceApply struct {
	description, quota string
	json               bool
}

func (o *namespaceApply) flags(f *flagSet) {
	f.string(&o.description, "description=<text>", "The description of a namespace that is given by name.")
	f.string(&o.quota, "quota=<quota>", "The quota of a namespace that is given by name. Drover's servers have no quotas.")
	f.bool(&o.json, "json", specJSONHelp)
}

func (o *namespaceApply) run(c *call, args []string) error {
	read := o.fromName
	// No name has a dot or a slash, so with one the input is a file, if a missing one.
	if info, err := os.Stat(args[0]); err == nil && !info.IsDir() || args[0] == "-" || o.json || strings.ContainsAny(args[0], `./\`) {
		read = o.fromFile
	}
	namespace, err := read(c, args[0])
	if err != nil {
		return err
	}
	if _, err := c.client.Namespaces().Register(namespace, c.write("")); err != nil {
		return failf("Error applying namespace: %w", err)
	}
	c.printf("Successfully applied namespace %q!", namespace.Name)
	return nil
}

func (o *namespaceApply) fromFile(c *call, path string) (*api.Namespace, error) {
	if c.flags.given("description") || c.flags.given("quota") {
		c.warnf("The -description and -quota flags are ignored, because %q is a file.", path)
	}
	return readSpec(c, path, objects.ParseNamespace)
}

func (o *namespaceApply) fromName(c *call, name string) (*api.Namespace, error) {
	if name == "" {
		return nil, usagef("The namespace's name must not be empty")
	}
	namespace, _, err := c.client.Namespaces().Info(url.PathEscape(name), c.query(""))
	if isNotFound(err) {
		namespace = &api.Namespace{Name: name}
	} else if err != nil {
		return nil, failf("Error looking up namespace: %w", err)
	}
	if c.flags.given("description") {
		namespace.Description = o.description
	}
	if c.flags.given("quota") {
		namespace.Quota = o.quota
	}
	return namespace, nil
}
