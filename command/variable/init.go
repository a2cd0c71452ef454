package variable

import (
	"errors"
	"io/fs"

	"github.com/drover/drover/command/internal/cli"
)

var varInitCommand = &cli.Command{
	Name:     "var init",
	Args:     "[<filename>]",
	Synopsis: "Write an example variable file",
	Help:     `The file is spec.nv.hcl or spec.nv.json by default. Store it with "var put @FILE".`,
	Local:    true,
	New:      func() cli.Runner { return new(varInit) },
}

type varInit struct {
	out   string
	quiet bool
}

func (o *varInit) Flags(f *cli.FlagSet) {
	o.out = outHCL
	f.Choice(&o.out, "out", "The file's format. Default: hcl.", outHCL, outJSON)
	f.Bool(&o.quiet, "quiet", "Print nothing if all goes well.")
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

func (o *varInit) Run(c *cli.Call, args []string) error {
	name, text := "spec.nv."+o.out, exampleVariableHCL
	if len(args) > 0 {
		name = args[0]
	}
	if o.out == outJSON {
		text = exampleVariableJSON
	}
	// Only the owner may read the file, since the user will put secrets in it.
	if err := cli.WriteNewFile(name, text, 0o600); errors.Is(err, fs.ErrExist) {
		return cli.Failf("File %q already exists", name)
	} else if err != nil {
		return cli.Failf("Failed to write %q: %w", name, err)
	}
	if !o.quiet {
		c.Printf("Example variable specification written to %s", name)
	}
	return nil
}
