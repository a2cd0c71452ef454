//go:build !linux

package container

import (
	"context"
	"os"
)

func pinFor(context.Context, *engine, *os.Root, string, string) (bool, error) { return false, nil }

func unpinAll(string) error { return nil }

func awaitOOM(context.Context, int) bool { return false }
