package follow

import (
	"github.com/drover/drover/command/internal/cli"
)

// EvalFlags are the flags of a command that causes an evaluation.
type EvalFlags struct{ Detach bool }

// Announce prints what was done, and an empty line if progress lines will follow.
func (o *EvalFlags) Announce(c *cli.Call, done string) {
	if !o.Detach {
		done += "\n"
	}
	c.Println(done)
}

func (o *EvalFlags) Flags(f *cli.FlagSet) {
	f.Bool(&o.Detach, "detach", "Print the evaluation's ID and return.")
	f.Verbose()
}

// Follow monitors the evaluation, if there is one, or only names it.
func (o *EvalFlags) Follow(c *cli.Call, namespace, evalID string) error {
	switch {
	case evalID == "":
		return nil
	case o.Detach:
		c.Println("Evaluation ID: " + evalID)
		return nil
	}
	return EvalAndDeployment(c, namespace, evalID)
}
