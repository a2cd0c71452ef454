//go:build !linux

package exec

import "errors"

func checkHost() error { return errors.New("needs Linux") }
