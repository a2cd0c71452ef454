package variable

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/jobspec/objects"
)

// checkVariableTarget refuses the wildcard namespace, and a path that would change the
// meaning of the request's URL.
func checkVariableTarget(c *cli.Call, path string) error {
	switch {
	case c.AllNamespaces():
		return cli.Failf(`The wildcard namespace ("*") is not valid for this command.`)
	case strings.Trim(path, " /") == "":
		return cli.Usagef("The variable has no path")
	case strings.ContainsAny(path, "?#%."):
		return cli.Failf("Invalid path %q: a path has only letters, digits and characters of -_~/", path)
	}
	return nil
}

// variableInput reads a variable from a command's arguments.
type variableInput struct {
	*cli.Call
	stdinTaken bool
}

// source turns "-" or "@file" into a path for ReadSource.
func (in *variableInput) source(reference string) (string, error) {
	name, isFile := strings.CutPrefix(reference, "@")
	switch {
	case isFile && (name == "-" || strings.Contains(name, "://")):
		return "./" + name, nil
	case isFile:
		return name, nil
	case in.stdinTaken:
		return "", cli.Usagef("Standard input can be read only once")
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
		if v, err = cli.ReadSpec(in.Call, source, objects.ParseVariable); err != nil {
			return nil, nil, err
		}
		args = args[1:]
	}
	v.Path = cmp.Or(path, v.Path)
	v.Namespace = cmp.Or(in.General.Namespace, v.Namespace, in.Config.Namespace)
	return v, args, checkVariableTarget(in.Call, v.Path)
}

func (in *variableInput) setItems(v *api.Variable, pairs []string) error {
	given := map[string]bool{}
	for i, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		switch {
		case !found:
			// The argument is not quoted, since it may be a secret.
			return cli.Failf("Failed to parse K=V data: item %d is not of the form key=value", i+1)
		case given[name]:
			return cli.Failf("Failed to parse K=V data: the item %q is given twice", name)
		}
		given[name] = true
		value, err := in.value(value)
		switch {
		case err != nil:
			return cli.Failf("Failed to read the item %q: %w", name, err)
		case !utf8.ValidString(name + value):
			return cli.Failf("The item %q is not UTF-8 text; encode it, for example as base64", name)
		case value == "":
			in.Warnf("Warning: the item %q is empty, and is left out.", name)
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
	content, err := in.ReadSource(source, cli.MaxSpecBytes)
	return string(content), err
}
