package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("var", "Work with variables, which are stored encrypted")

var _ = register[varGet](&command{
	name:     "var get",
	args:     "<path>",
	synopsis: "Print a variable",
	help:     `With -out=hcl or -out=json, the output is a file that "var put" can read.`,
	complete: completeIDs(contexts.Variables),
})

type varGet struct {
	output varOutput
	item   string
}

func (o *varGet) flags(f *flagSet) {
	f.string(&o.item, "item=<name>", "Print only this item's value, with no newline after it.")
	o.output.flags(f, outTable, outTemplate, outHCL, outJSON, outNone, outTable)
}

func (o *varGet) run(c *call, args []string) error {
	if err := errors.Join(o.output.settle(c), checkVariableTarget(c, args[0])); err != nil {
		return err
	}
	v, _, err := c.client.Variables().Read(args[0], c.query(""))
	switch {
	case errors.Is(err, api.ErrVariablePathNotFound):
		return failf("Variable not found")
	case err != nil:
		return variableError("retrieving", err)
	case o.item == "":
		return o.output.print(c, v)
	}
	value, found := v.Items[o.item]
	if !found {
		return failf("Variable does not contain %q item", o.item)
	}
	_, err = fmt.Fprint(c.Out, value)
	return err
}

var _ = register[varList](&command{
	name:     "var list",
	args:     "[<prefix>]",
	synopsis: "List variables, without their items",
	help:     "With -per-page, the token of the next page is part of the JSON, or else goes to standard error.",
	complete: completeIDs(contexts.Variables),
})

type varList struct {
	output varOutput
	page   pageFlags
}

func (o *varList) flags(f *flagSet) {
	o.page.flags(f)
	o.output.flags(f, outTable, outTemplate, outJSON, outTable, outTerse)
}

func (o *varList) run(c *call, args []string) error {
	if err := o.output.settle(c); err != nil {
		return err
	}
	query := o.page.query(c)
	if len(args) > 0 {
		query.Prefix = args[0]
	}
	list, meta, err := c.client.Variables().List(query)
	if err != nil {
		return failf("Error retrieving vars: %w", err)
	}
	switch {
	case o.output.out == outJSON && o.page.perPage > 0:
		return (&dataFlags{json: true}).print(c, map[string]any{"Data": list, "QueryMeta": meta})
	case o.output.out == outJSON || o.output.out == outTemplate:
		err = (&dataFlags{template: o.output.template}).print(c, list)
	default:
		o.printRows(c, list)
	}
	if meta.NextToken != "" {
		c.warnf("Next page token: %s", meta.NextToken)
	}
	return err
}

func (o *varList) printRows(c *call, list []*api.VariableMetadata) {
	table := format.NewTable("Namespace|Path|Last Updated")
	for _, v := range list {
		table.Row(v.Namespace, v.Path, timestamp(v.ModifyTime))
	}
	switch {
	case o.output.out == outTerse:
		table.ShowIf(c.allNamespaces(), "Namespace")
		table.ShowIf(false, "Last Updated")
		c.println(table.Body())
	case table.Empty():
		c.println("No matching variables found")
	default:
		c.println(table.String())
	}
}

// checkIndexFlag declares -check-index, for which 0 is a value like any other.
func checkIndexFlag(f *flagSet, index **uint64, help string) {
	f.custom("check-index=<index>", help, func(value string) error {
		n, err := strconv.ParseUint(value, 10, 63)
		if err != nil {
			return errors.New("want a number that is not negative")
		}
		*index = &n
		return nil
	})
}

var _ = register[varPurge](&command{
	name:     "var purge",
	args:     "<path>",
	synopsis: "Delete a variable for good",
	help:     "A variable that does not exist is no error. One that is locked cannot be deleted.",
	complete: completeIDs(contexts.Variables),
})

type varPurge struct{ checkIndex *uint64 }

func (o *varPurge) flags(f *flagSet) {
	checkIndexFlag(f, &o.checkIndex, "Delete it only if this is its modify index.")
}

func (o *varPurge) run(c *call, args []string) (err error) {
	if err := checkVariableTarget(c, args[0]); err != nil {
		return err
	}
	if o.checkIndex != nil {
		_, err = c.client.Variables().CheckedDelete(args[0], *o.checkIndex, c.write(""))
	} else if _, err = c.client.Variables().Delete(args[0], c.write("")); isConflict(err) {
		err = errLocked
	}
	if err != nil {
		return variableError("purging", err)
	}
	c.printf("Successfully purged variable %q!", args[0])
	return nil
}

var _ = register[varInit](&command{
	name:     "var init",
	args:     "[<filename>]",
	synopsis: "Write an example variable file",
	help:     `The file is spec.nv.hcl or spec.nv.json by default. Store it with "var put @FILE".`,
	local:    true,
})

type varInit struct {
	out   string
	quiet bool
}

func (o *varInit) flags(f *flagSet) {
	o.out = outHCL
	f.choice(&o.out, "out", "The file's format. Default: hcl.", outHCL, outJSON)
	f.bool(&o.quiet, "quiet", "Print nothing if all goes well.")
}

const exampleVariableHCL = `# The command line can give the path and the namespace instead.
# path      = "path/to/variable"
# namespace = "default"

# A template reaches an item most easily if its name has only letters, digits
# and underscores. Names and values may take 64 KiB together.
items {
  key1 = "value 1"
  key2 = "value 2"
}
`

const exampleVariableJSON = `{
  "Namespace": "default",
  "Path": "path/to/variable",
  "Items": {
    "key1": "value 1",
    "key2": "value 2"
  }
}
`

func (o *varInit) run(c *call, args []string) error {
	name, text := "spec.nv."+o.out, exampleVariableHCL
	if len(args) > 0 {
		name = args[0]
	}
	if o.out == outJSON {
		text = exampleVariableJSON
	}
	// It is about to hold secrets.
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return failf("File %q already exists", name)
	} else if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return failf("Failed to write %q: %w", name, err)
	}
	if !o.quiet {
		c.printf("Example variable specification written to %s", name)
	}
	return nil
}
