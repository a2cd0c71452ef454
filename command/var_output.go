package command

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/mattn/go-isatty"

	"github.com/drover/drover/command/format"
)

const (
	outTemplate = "go-template"
	outHCL      = "hcl"
	outJSON     = "json"
	outNone     = "none"
	outTable    = "table"
	outTerse    = "terse"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// choice declares a flag that takes one of some words.
func (f *flagSet) choice(p *string, name, help string, words ...string) {
	f.custom(name+"=<"+strings.Join(words, "|")+">", help, func(value string) error {
		if *p = value; !slices.Contains(words, value) {
			return errors.New("want one of " + strings.Join(words, ", "))
		}
		return nil
	}).completes(completeWords(words...))
}

// varOutput is -out and -template.
type varOutput struct{ out, template, onTerminal string }

func (o *varOutput) flags(f *flagSet, onTerminal string, formats ...string) {
	o.onTerminal = onTerminal
	f.choice(&o.out, "out", fmt.Sprintf("How to print. Default: %s on a terminal, and json elsewhere.", onTerminal), formats...)
	f.string(&o.template, "template=<template>", "The Go template for -out=go-template.")
	f.ui()
}

// settle checks the flags, and chooses the format if they do not.
func (o *varOutput) settle(c *call) error {
	switch {
	case o.out == outTemplate && o.template == "":
		return usagef("A template must be supplied using '-template' when using go-template formatting")
	case o.out != outTemplate && o.template != "":
		return usagef("The '-template' flag is only valid when using 'go-template' formatting")
	case isTerminal(c.Out):
		o.out = cmp.Or(o.out, o.onTerminal)
	}
	o.out = cmp.Or(o.out, outJSON)
	return nil
}

func (o *varOutput) print(c *call, v *api.Variable) error {
	switch o.out {
	case outTemplate:
		return (&dataFlags{template: o.template}).print(c, v)
	case outJSON:
		c.println(v.AsPrettyJSON())
	case outHCL:
		c.println(variableHCL(v))
	case outTable:
		printVariableTable(c, v)
	}
	return nil
}

func printVariableTable(c *call, v *api.Variable) {
	var facts, items format.Pairs
	facts.Add("Namespace", v.Namespace)
	facts.Add("Path", v.Path)
	facts.Add("Create Time", timestamp(v.CreateTime))
	if v.ModifyTime != v.CreateTime {
		facts.Add("Modify Time", timestamp(v.ModifyTime))
	}
	facts.Add("Check Index", v.ModifyIndex)
	for _, name := range slices.Sorted(maps.Keys(v.Items)) {
		items.Add(format.Text(name), v.Items[name])
	}
	c.println(facts.String())
	c.section("Items", items.String())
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

// variableError explains a conflict, and puts any other error after doing.
func variableError(doing string, err error) error {
	conflict, ok := errors.AsType[api.ErrCASConflict](err)
	if !ok {
		return failf("Error %s variable: %w", doing, err)
	}
	found, sent := conflict.Conflict, conflict.CheckIndex
	switch {
	case found.ModifyIndex > 0:
		return failf("Check-and-Set conflict\n\nThe variable is at index %d, not %d: it was last changed at %s.\nTo go ahead all the same, pass -check-index=%d.",
			found.ModifyIndex, sent, timestamp(found.ModifyTime), found.ModifyIndex)
	case sent == 0:
		return failf("Check-and-Set conflict\n\nThe variable is locked.")
	}
	return failf("Check-and-Set conflict\n\nThere is no variable at index %d that is free to change: it does not exist, or is locked.", sent)
}

// checkVariableTarget keeps a path from changing the meaning of the URL that it goes into.
func checkVariableTarget(c *call, path string) error {
	switch {
	case c.allNamespaces():
		return failf(`The wildcard namespace ("*") is not valid for this command.`)
	case strings.Trim(path, " /") == "":
		return usagef("The variable has no path")
	case strings.ContainsAny(path, "?#%."):
		return failf("Invalid path %q: a path has only letters, digits and characters of -_~/", path)
	}
	return nil
}
