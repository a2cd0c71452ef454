package variable

import (
	"errors"
	"net/http"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

// variableError explains a check-and-set conflict. Any other error is prefixed with the
// verb doing, such as "creating".
func variableError(doing string, err error) error {
	conflict, ok := errors.AsType[api.ErrCASConflict](err)
	if !ok {
		return cli.Failf("Error %s variable: %w", doing, err)
	}
	found, sent := conflict.Conflict, conflict.CheckIndex
	switch {
	case found.ModifyIndex > 0:
		return cli.Failf("Check-and-Set conflict\n\nThe variable is at index %d, not %d: it was last changed at %s.\nTo go ahead all the same, pass -check-index=%d.",
			found.ModifyIndex, sent, format.Timestamp(found.ModifyTime), found.ModifyIndex)
	case sent == 0:
		return cli.Failf("Check-and-Set conflict\n\nThe variable is locked.")
	}
	return cli.Failf("Check-and-Set conflict\n\nThere is no variable at index %d that is free to change: it does not exist, or is locked.", sent)
}

var errLocked = errors.New("it is locked")

func isConflict(err error) bool { return cli.StatusCode(err) == http.StatusConflict }
