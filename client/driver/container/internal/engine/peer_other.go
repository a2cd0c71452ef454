//go:build !linux

package engine

import "context"

// RootProcess is 0 where the peer of a socket cannot be found.
func (*Engine) RootProcess(context.Context) int { return 0 }
