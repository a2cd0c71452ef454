//go:build !linux

package process

import (
	"context"

	"github.com/drover/drover/client/driver"
)

// Main stands for a process, which only Linux shows to the host.
type Main struct{}

// OpenMain finds none.
func OpenMain(int, string) *Main { return nil }

// Exit is always Unknown.
func (*Main) Exit() driver.Exit { return driver.Exit{Unknown: true} }

// Close does nothing.
func (*Main) Close() {}

// EndStuckMonitor finds none.
func EndStuckMonitor(context.Context, int, string) (bool, error) { return false, nil }
