//go:build !linux

package harness

import "errors"

func runSandbox(string) (code int, refusal, err error) {
	return 0, errors.New("namespaces need Linux"), nil
}

func runInit() int { return 1 }

func unmountBelow(string) error { return nil }
