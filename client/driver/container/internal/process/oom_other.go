//go:build !linux

package process

import "context"

// AwaitOOM has no cgroups to watch.
func AwaitOOM(context.Context, int) bool { return false }

// WasOOMKilled has no kernel log to read.
func WasOOMKilled(string) bool { return false }
