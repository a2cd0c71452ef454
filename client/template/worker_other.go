//go:build !linux

package template

import "os"

func ownBinary() (string, error) { return os.Executable() }

// limitMemory has no means to do so here.
func limitMemory(int) {}
