//go:build !linux

package pin

import (
	"context"
	"os"

	"github.com/drover/drover/client/driver/container/internal/engine"
)

// Bind needs Linux.
func Bind(context.Context, *engine.Engine, *os.Root, string, string) (bool, error) { return false, nil }

// RemoveAll has nothing to remove.
func RemoveAll(string) error { return nil }
