package variable

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/webui"
)

var varPutCommand = &cli.Command{
	Name:     "var put",
	Args:     "<path|@file|-> [@file|-] [<name>=<value>...]",
	Synopsis: "Create or replace a variable",
	Help: `The items come from a variable file (see "var init"), from name=value arguments, or
		both; the arguments win. "@file" reads the variable file from that path, and "-" from
		standard input. If it has a path, the command line needs none.

		A value of "@file" or "-" is read from there, byte for byte. Write \@ for a value that
		starts with @. An empty value leaves the item out.

		A variable that exists is replaced only with -force, or if -check-index or the file's
		modify index is its present one.`,
	Complete:  cli.CompleteIDs(contexts.Variables),
	OfferPage: webui.OfferFor("variables", ""),
	New:       func() cli.Runner { return new(varPut) },
}

type varPut struct {
	output     varOutput
	checkIndex *uint64
	force      bool
	in         string
}

func (o *varPut) Flags(f *cli.FlagSet) {
	checkIndexFlag(f, &o.checkIndex, "Write only if this is the variable's modify index. 0 means that it must not exist.")
	f.Bool(&o.force, "force", "Write whatever the variable's modify index is.")
	f.Choice(&o.in, "in", "The format of the variable file. This is never needed: one that starts with { is JSON, and any other HCL.", outHCL, outJSON)
	o.output.Flags(f, outNone, outTemplate, outHCL, outJSON, outNone, outTable)
	f.Bool(new(bool), "verbose", "Say on standard error what is being done.")
}

func (o *varPut) Run(c *cli.Call, args []string) error {
	if err := o.output.resolveFormat(c); err != nil {
		return err
	}
	if o.force && o.checkIndex != nil {
		c.Warnf("The -check-index flag is ignored, because -force is given.")
	}
	input := variableInput{Call: c}
	v, pairs, err := input.variable(args)
	if err != nil {
		return err
	}
	if err := input.setItems(v, pairs); err != nil {
		return err
	}
	if len(v.Items) == 0 {
		return cli.Usagef("Must supply data")
	}
	v.ModifyIndex = *cmp.Or(o.checkIndex, &v.ModifyIndex)

	c.Verbosef("Writing to path %q", v.Path)
	write := c.Client.Variables().CheckedUpdate
	if o.force {
		write = c.Client.Variables().Update
	}
	stored, _, err := write(v, c.Write(v.Namespace))
	if isConflict(err) {
		err = errLocked
	}
	if err != nil {
		return variableError("creating", err)
	}
	for _, name := range slices.Sorted(maps.Keys(v.Items)) {
		if !isPlainItemName(name) {
			c.Warnf("Warning: a template can reach the item %q only with the index function.", name)
		}
	}
	c.Verbosef("Wrote variable %q with modify index %d", stored.Path, stored.ModifyIndex)
	return o.output.print(c, stored)
}
