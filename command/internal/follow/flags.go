package follow

import (
	"github.com/drover/drover/command/internal/cli"
)

// Announce prints what was done, set off from the monitor's lines.
func (o *EvalFlags) Announce(c *cli.Call, done string) {
	if !o.Detach {
		done += "\n"
	}
	c.Println(done)
}

// EvalFlags are the flags of a command that causes an evaluation.
type EvalFlags struct{ Detach bool }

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
