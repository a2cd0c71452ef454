//go:build !linux

package process

import "context"

// AwaitOOM has no cgroups to watch.
func AwaitOOM(context.Context, int) bool { return false }
