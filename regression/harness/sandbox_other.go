//go:build !linux

package harness

import (
	"errors"
	"os/exec"
)

var errNoNamespaces = errors.New("namespaces need Linux")

func runSandbox(string) (code int, refusal, err error) {
	return 0, errNoNamespaces, nil
}

func runInit() int { return 1 }

func unmountBelow(string) error { return nil }

func cutOff(cmd *exec.Cmd) { cmd.Err = errNoNamespaces }
