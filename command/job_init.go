package command

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/drover/drover/command/format"
)

var (
	//go:embed templates/example.nomad.hcl
	exampleJob string
	//go:embed templates/short.nomad.hcl
	shortExampleJob string
)

// jobTemplatePath is where a cluster keeps job templates among its variables.
const jobTemplatePath = "nomad/job-templates/"

var _ = register[jobInit](&command{
	name:     "job init",
	aliases:  []string{"init"},
	args:     "[<filename>]",
	synopsis: "Write an example job file",
	help:     "The file is example.nomad.hcl unless you name another. A file that exists is never overwritten.",
})

type jobInit struct {
	short, listTemplates bool
	template             string
}

func (o *jobInit) flags(f *flagSet) {
	f.bool(&o.short, "short", "Write a minimal job without comments.")
	f.string(&o.template, "template=<name>", "Write the job in the cluster's variable "+jobTemplatePath+"<name>.")
	f.bool(&o.listTemplates, "list-templates", "List the names that -template takes.")
	f.unsupported("connect", "Drover has no Consul Connect")
}

func (o *jobInit) run(c *call, args []string) error {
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
	if err := writeNewFile(name, text); errors.Is(err, fs.ErrExist) {
		return failf("Job '%s' already exists", name)
	} else if err != nil {
		return failf("Failed to write '%s': %w", name, err)
	}
	c.println("Example job file written to " + name)
	return nil
}

func (o *jobInit) text(c *call) (string, error) {
	switch {
	case o.template != "" && o.short:
		return "", usagef("The -short flag cannot be used with -template")
	case o.short:
		return shortExampleJob, nil
	case o.template == "":
		return exampleJob, nil
	}
	path := jobTemplatePath + o.template
	variable, _, err := c.client.Variables().Read(path, c.query(""))
	if err != nil {
		return "", failf("Error reading the variable %q for -template: %w", path, err)
	}
	text, ok := variable.Items["template"]
	if !ok {
		return "", failf(`The variable %q has no item "template"`, path)
	}
	c.println("Initializing a job template from " + o.template)
	return text, nil
}

func listJobTemplates(c *call) error {
	variables, _, err := c.client.Variables().PrefixList(jobTemplatePath, c.query(""))
	if err != nil {
		return failf("Error listing variables for -list-templates: %w", err)
	}
	if len(variables) == 0 {
		return failf("No variables in %s", strings.TrimSuffix(jobTemplatePath, "/"))
	}
	c.println("Use nomad job init -template=<template> with any of the following:")
	for _, variable := range variables {
		c.println("  " + format.Text(strings.TrimPrefix(variable.Path, jobTemplatePath)))
	}
	return nil
}

// writeNewFile creates a file, and leaves none behind if it cannot fill it.
func writeNewFile(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(name)
	}
	return err
}
