package variable

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

const (
	outTemplate = "go-template"
	outHCL      = "hcl"
	outJSON     = "json"
	outNone     = "none"
	outTable    = "table"
	outTerse    = "terse"
)

// varOutput is -out and -template.
type varOutput struct{ out, template, onTerminal string }

func (o *varOutput) Flags(f *cli.FlagSet, onTerminal string, formats ...string) {
	o.onTerminal = onTerminal
	f.Choice(&o.out, "out", fmt.Sprintf("How to print. Default: %s on a terminal, and json elsewhere.", onTerminal), formats...)
	f.String(&o.template, "template=<template>", "The Go template for -out=go-template.")
	f.UI()
}

// resolveFormat checks the flags, and chooses the default format if -out is not given.
func (o *varOutput) resolveFormat(c *cli.Call) error {
	switch {
	case o.out == outTemplate && o.template == "":
		return cli.Usagef("A template must be supplied using '-template' when using go-template formatting")
	case o.out != outTemplate && o.template != "":
		return cli.Usagef("The '-template' flag is only valid when using 'go-template' formatting")
	case cli.IsTerminal(c.Out):
		o.out = cmp.Or(o.out, o.onTerminal)
	}
	o.out = cmp.Or(o.out, outJSON)
	return nil
}

func (o *varOutput) print(c *cli.Call, v *api.Variable) error {
	switch o.out {
	case outTemplate:
		return (&cli.DataFlags{Template: o.template}).Print(c, v)
	case outJSON:
		c.Println(v.AsPrettyJSON())
	case outHCL:
		c.Println(variableHCL(v))
	case outTable:
		printVariableTable(c, v)
	}
	return nil
}

func printVariableTable(c *cli.Call, v *api.Variable) {
	var facts, items format.Pairs
	facts.Add("Namespace", v.Namespace)
	facts.Add("Path", v.Path)
	facts.Add("Create Time", format.Timestamp(v.CreateTime))
	if v.ModifyTime != v.CreateTime {
		facts.Add("Modify Time", format.Timestamp(v.ModifyTime))
	}
	facts.Add("Check Index", v.ModifyIndex)
	for _, name := range slices.Sorted(maps.Keys(v.Items)) {
		items.Add(format.Text(name), v.Items[name])
	}
	c.Println(facts.String())
	c.Section("Items", items.String())
}

// variableHCL prints what "var put" reads back unchanged.
func variableHCL(v *api.Variable) string {
	// HCL gives quotes and backslashes another meaning after "${".
	quote := func(s string) string { return strings.ReplaceAll(strconv.Quote(s), "${", `\u0024{`) }
	var out strings.Builder
	fmt.Fprintf(&out, "namespace    = %s\npath         = %s\n", quote(v.Namespace), quote(v.Path))
	fmt.Fprintf(&out, "create_index = %d\nmodify_index = %d # var put checks this\n", v.CreateIndex, v.ModifyIndex)
	fmt.Fprintf(&out, "create_time  = %d\nmodify_time  = %d\n\nitems = {\n", v.CreateTime, v.ModifyTime)
	for _, name := range slices.Sorted(maps.Keys(v.Items)) {
		key := name
		if !isPlainItemName(name) || name == "true" || name == "false" {
			key = quote(name)
		}
		fmt.Fprintf(&out, "  %s = %s\n", key, quote(v.Items[name]))
	}
	return out.String() + "}"
}

// isPlainItemName reports whether a template can write .name for the item.
func isPlainItemName(name string) bool {
	plain, _ := regexp.MatchString(`^[\pL_][\pL\pN_]*$`, name)
	return plain
}
