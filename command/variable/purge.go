package variable

import (
	"errors"
	"strconv"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
)

// checkIndexFlag declares -check-index. The index stays nil without the flag, since 0 is
// a valid value.
func checkIndexFlag(f *cli.FlagSet, index **uint64, help string) {
	f.Func("check-index=<index>", help, func(value string) error {
		n, err := strconv.ParseUint(value, 10, 63)
		if err != nil {
			return errors.New("want a number that is not negative")
		}
		*index = &n
		return nil
	})
}

var varPurgeCommand = &cli.Command{
	Name:     "var purge",
	Args:     "<path>",
	Synopsis: "Delete a variable for good",
	Help:     "A variable that does not exist is no error. One that is locked cannot be deleted.",
	Complete: cli.CompleteIDs(contexts.Variables),
	New:      func() cli.Runner { return new(varPurge) },
}

type varPurge struct{ checkIndex *uint64 }

func (o *varPurge) Flags(f *cli.FlagSet) {
	checkIndexFlag(f, &o.checkIndex, "Delete it only if this is its modify index.")
}

func (o *varPurge) Run(c *cli.Call, args []string) (err error) {
	if err := checkVariableTarget(c, args[0]); err != nil {
		return err
	}
	if o.checkIndex != nil {
		_, err = c.Client.Variables().CheckedDelete(args[0], *o.checkIndex, c.Write(""))
	} else if _, err = c.Client.Variables().Delete(args[0], c.Write("")); isConflict(err) {
		err = errLocked
	}
	if err != nil {
		return variableError("purging", err)
	}
	c.Printf("Successfully purged variable %q!", args[0])
	return nil
}
