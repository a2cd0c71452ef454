//go:build !linux

package engine

import "context"

// peer is 0 where the peer of a socket cannot be found.
func (*Engine) peer(context.Context) (pid, uid int) { return 0, 0 }
