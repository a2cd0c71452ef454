//go:build !linux

package confine

import "os"

// OwnBinary is the file that this process was started from.
func OwnBinary() (string, error) { return os.Executable() }

// limitMemory has no means to do so here.
func limitMemory(int) {}
