//go:build !linux

package process

import (
	"context"
	"os"
)

// Pipes are found only on Linux.
type Pipes struct{}

// PipesOf finds none.
func PipesOf(int, string) Pipes { return Pipes{} }

// Open returns nil.
func (Pipes) Open(int) *os.File { return nil }

// AwaitOrphaned returns false.
func (Pipes) AwaitOrphaned(context.Context) bool { return false }

// MonitorPID returns 0.
func (Pipes) MonitorPID() int { return 0 }
