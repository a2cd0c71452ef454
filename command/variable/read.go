package variable

import (
	"errors"
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/webui"
)

var varGetCommand = &cli.Command{
	Name:      "var get",
	Args:      "<path>",
	Synopsis:  "Print a variable",
	Help:      `With -out=hcl or -out=json, the output is a file that "var put" can read.`,
	Complete:  cli.CompleteIDs(contexts.Variables),
	OfferPage: webui.OfferFor("variables", contexts.Variables),
	New:       func() cli.Runner { return new(varGet) },
}

type varGet struct {
	output varOutput
	item   string
}

func (o *varGet) Flags(f *cli.FlagSet) {
	f.String(&o.item, "item=<name>", "Print only this item's value, with no newline after it.")
	o.output.Flags(f, outTable, outTemplate, outHCL, outJSON, outNone, outTable)
}

func (o *varGet) Run(c *cli.Call, args []string) error {
	if err := errors.Join(o.output.resolveFormat(c), checkVariableTarget(c, args[0])); err != nil {
		return err
	}
	v, _, err := c.Client.Variables().Read(args[0], c.Query(""))
	switch {
	case errors.Is(err, api.ErrVariablePathNotFound):
		return cli.Failf("Variable not found")
	case err != nil:
		return variableError("retrieving", err)
	case o.item == "":
		return o.output.print(c, v)
	}
	value, found := v.Items[o.item]
	if !found {
		return cli.Failf("Variable does not contain %q item", o.item)
	}
	_, err = fmt.Fprint(c.Out, value)
	return err
}

var varListCommand = &cli.Command{
	Name:      "var list",
	Args:      "[<prefix>]",
	Synopsis:  "List variables, without their items",
	Help:      "With -per-page, the token of the next page is part of the JSON, or else goes to standard error.",
	Complete:  cli.CompleteIDs(contexts.Variables),
	OfferPage: webui.OfferFor("variables", ""),
	New:       func() cli.Runner { return new(varList) },
}

type varList struct {
	output varOutput
	page   cli.PageFlags
}

func (o *varList) Flags(f *cli.FlagSet) {
	o.page.Flags(f)
	o.output.Flags(f, outTable, outTemplate, outJSON, outTable, outTerse)
}

func (o *varList) Run(c *cli.Call, args []string) error {
	if err := o.output.resolveFormat(c); err != nil {
		return err
	}
	query := o.page.Query(c)
	if len(args) > 0 {
		query.Prefix = args[0]
	}
	list, meta, err := c.Client.Variables().List(query)
	if err != nil {
		return cli.Failf("Error retrieving vars: %w", err)
	}
	switch {
	case o.output.out == outJSON && o.page.PerPage > 0:
		return c.PrintJSON(struct {
			Data      []*api.VariableMetadata
			QueryMeta *api.QueryMeta
		}{list, meta})
	case o.output.out == outJSON || o.output.out == outTemplate:
		err = (&cli.DataFlags{Template: o.output.template}).Print(c, list)
	default:
		o.printRows(c, list)
	}
	if meta.NextToken != "" {
		c.Warnf("Next page token: %s", meta.NextToken)
	}
	return err
}

func (o *varList) printRows(c *cli.Call, list []*api.VariableMetadata) {
	table := format.NewTable("Namespace|Path|Last Updated")
	for _, v := range list {
		table.Row(v.Namespace, v.Path, format.Timestamp(v.ModifyTime))
	}
	switch {
	case o.output.out == outTerse:
		table.ShowIf(c.AllNamespaces(), "Namespace")
		table.ShowIf(false, "Last Updated")
		c.Println(table.Body())
	case table.Empty():
		c.Println("No matching variables found")
	default:
		c.Println(table.String())
	}
}
