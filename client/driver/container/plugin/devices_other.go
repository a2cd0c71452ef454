//go:build !linux

package plugin

import "io/fs"

// isRawAccess knows only Linux's devices, and no client runs elsewhere.
func isRawAccess(fs.FileInfo) bool { return false }
