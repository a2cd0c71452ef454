package command

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/jobspec/objects"
)

var errLocked = errors.New("it is locked")

func isConflict(err error) bool { return statusCode(err) == http.StatusConflict }

var _ = register[varPut](&command{
	name:     "var put",
	args:     "<path|@file|-> [@file|-] [<name>=<value>...]",
	synopsis: "Create or replace a variable",
	help: `The items come from a variable file (see "var init"), from name=value arguments, or
		both; the arguments win. "@file" reads the variable file from that path, and "-" from
		standard input. If it has a path, the command line needs none.

		A value of "@file" or "-" is read from there, byte for byte. Write \@ for a value that
		starts with @. An empty value leaves the item out.

		A variable that exists is replaced only with -force, or if -check-index or the file's
		modify index is its present one.`,
	complete: completeIDs(contexts.Variables),
})

type varPut struct {
	output     varOutput
	checkIndex *uint64
	force      bool
	in         string
}

func (o *varPut) flags(f *flagSet) {
	checkIndexFlag(f, &o.checkIndex, "Write only if this is the variable's modify index. 0 means that it must not exist.")
	f.bool(&o.force, "force", "Write whatever the variable's modify index is.")
	f.choice(&o.in, "in", "The format of the variable file. This is never needed: one that starts with { is JSON, and any other HCL.", outHCL, outJSON)
	o.output.flags(f, outNone, outTemplate, outHCL, outJSON, outNone, outTable)
	f.bool(new(bool), "verbose", "Say on standard error what is being done.")
}

func (o *varPut) run(c *call, args []string) error {
	if err := o.output.settle(c); err != nil {
		return err
	}
	if o.force && o.checkIndex != nil {
		c.warnf("The -check-index flag is ignored, because -force is given.")
	}
	input := variableInput{call: c}
	v, pairs, err := input.variable(args)
	if err != nil {
		return err
	}
	if err := input.setItems(v, pairs); err != nil {
		return err
	}
	if len(v.Items) == 0 {
		return usagef("Must supply data")
	}
	v.ModifyIndex = *cmp.Or(o.checkIndex, &v.ModifyIndex)

	c.explain("Writing to path %q", v.Path)
	write := c.client.Variables().CheckedUpdate
	if o.force {
		write = c.client.Variables().Update
	}
	stored, _, err := write(v, c.write(v.Namespace))
	if isConflict(err) {
		err = errLocked
	}
	if err != nil {
		return variableError("creating", err)
	}
	for _, name := range slices.Sorted(maps.Keys(v.Items)) {
		if !isPlainItemName(name) {
			c.warnf("Warning: a template can reach the item %q only with the index function.", name)
		}
	}
	c.explain("Wrote variable %q with modify index %d", stored.Path, stored.ModifyIndex)
	return o.output.print(c, stored)
}

// explain writes a line to standard error if -verbose is on.
func (c *call) explain(format string, args ...any) {
	if c.verbose() {
		c.writeLine(c.Err, fmt.Sprintf(format, args...))
	}
}

// variableInput reads a variable from a command's arguments.
type variableInput struct {
	*call
	stdinTaken bool
}

// source turns "-" or "@file" into what readSource takes.
func (in *variableInput) source(reference string) (string, error) {
	name, isFile := strings.CutPrefix(reference, "@")
	switch {
	case isFile && (name == "-" || strings.Contains(name, "://")):
		return "./" + name, nil
	case isFile:
		return name, nil
	case in.stdinTaken:
		return "", usagef("Standard input can be read only once")
	}
	in.stdinTaken = true
	return "-", nil
}

func isReference(arg string) bool { return arg == "-" || strings.HasPrefix(arg, "@") }

// variable reads a path, a variable file or both from the start of args.
func (in *variableInput) variable(args []string) (v *api.Variable, rest []string, err error) {
	var path string
	if !isReference(args[0]) {
		path, args = args[0], args[1:]
	}
	v = api.NewVariable("")
	if len(args) > 0 && isReference(args[0]) {
		source, err := in.source(args[0])
		if err != nil {
			return nil, nil, err
		}
		if v, err = readSpec(in.call, source, objects.ParseVariable); err != nil {
			return nil, nil, err
		}
		args = args[1:]
	}
	v.Path = cmp.Or(path, v.Path)
	v.Namespace = cmp.Or(in.general.namespace, v.Namespace, in.config.Namespace)
	return v, args, checkVariableTarget(in.call, v.Path)
}

func (in *variableInput) setItems(v *api.Variable, pairs []string) error {
	given := map[string]bool{}
	for i, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		switch {
		case !found:
			// The argument itself may be a secret that lost its name.
			return failf("Failed to parse K=V data: item %d is not of the form key=value", i+1)
		case given[name]:
			return failf("Failed to parse K=V data: the item %q is given twice", name)
		}
		given[name] = true
		value, err := in.value(value)
		switch {
		case err != nil:
			return failf("Failed to read the item %q: %w", name, err)
		case !utf8.ValidString(name + value):
			return failf("The item %q is not UTF-8 text; encode it, for example as base64", name)
		case value == "":
			in.warnf("Warning: the item %q is empty, and is left out.", name)
			delete(v.Items, name)
		default:
			v.Items[name] = value
		}
	}
	return nil
}

func (in *variableInput) value(arg string) (string, error) {
	if strings.HasPrefix(arg, `\@`) {
		return arg[1:], nil
	} else if !isReference(arg) {
		return arg, nil
	}
	source, err := in.source(arg)
	if err != nil {
		return "", err
	}
	content, err := in.readSource(source, maxSpecBytes)
	return string(content), err
}
