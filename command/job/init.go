package job

import (
	_ "embed"
	"errors"
	"io/fs"
	"strings"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

var (
	//go:embed templates/example.nomad.hcl
	exampleJob string
	//go:embed templates/short.nomad.hcl
	shortExampleJob string
)

// jobTemplatePath is where a cluster keeps job templates among its variables.
const jobTemplatePath = "nomad/job-templates/"

var jobInitCommand = &cli.Command{
	Name:     "job init",
	Aliases:  []string{"init"},
	Args:     "[<filename>]",
	Synopsis: "Write an example job file",
	Help:     "The file is example.nomad.hcl unless you name another. A file that exists is never overwritten.",
	New:      func() cli.Runner { return new(jobInit) },
}

type jobInit struct {
	short, listTemplates bool
	template             string
}

func (o *jobInit) Flags(f *cli.FlagSet) {
	f.Bool(&o.short, "short", "Write a minimal job without comments.")
	f.String(&o.template, "template=<name>", "Write the job in the cluster's variable "+jobTemplatePath+"<name>.")
	f.Bool(&o.listTemplates, "list-templates", "List the names that -template takes.")
	f.Unsupported("connect", "Drover has no Consul Connect")
}

func (o *jobInit) Run(c *cli.Call, args []string) error {
	if o.listTemplates {
		return listJobTemplates(c)
	}
	text, err := o.text(c)
	if err != nil {
		return err
	}
	name := "example.nomad.hcl"
	if len(args) > 0 {
		name = args[0]
	}
	if err := cli.WriteNewFile(name, text, 0o660); errors.Is(err, fs.ErrExist) {
		return cli.Failf("Job '%s' already exists", name)
	} else if err != nil {
		return cli.Failf("Failed to write '%s': %w", name, err)
	}
	c.Println("Example job file written to " + name)
	return nil
}

func (o *jobInit) text(c *cli.Call) (string, error) {
	switch {
	case o.template != "" && o.short:
		return "", cli.Usagef("The -short flag cannot be used with -template")
	case o.short:
		return shortExampleJob, nil
	case o.template == "":
		return exampleJob, nil
	}
	path := jobTemplatePath + o.template
	variable, _, err := c.Client.Variables().Read(path, c.Query(""))
	if err != nil {
		return "", cli.Failf("Error reading the variable %q for -template: %w", path, err)
	}
	text, ok := variable.Items["template"]
	if !ok {
		return "", cli.Failf(`The variable %q has no item "template"`, path)
	}
	c.Println("Initializing a job template from " + o.template)
	return text, nil
}

func listJobTemplates(c *cli.Call) error {
	variables, _, err := c.Client.Variables().PrefixList(jobTemplatePath, c.Query(""))
	if err != nil {
		return cli.Failf("Error listing variables for -list-templates: %w", err)
	}
	if len(variables) == 0 {
		return cli.Failf("No variables in %s", strings.TrimSuffix(jobTemplatePath, "/"))
	}
	c.Println("Use nomad job init -template=<template> with any of the following:")
	for _, variable := range variables {
		c.Println("  " + format.Text(strings.TrimPrefix(variable.Path, jobTemplatePath)))
	}
	return nil
}
