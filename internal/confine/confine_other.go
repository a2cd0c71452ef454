//go:build !linux

package confine

import "os"

// OwnBinary is the file that this process was started from.
func OwnBinary() (string, error) { return os.Executable() }

// No agent runs here, so no process needs these limits.
func limitCPU(uint64) {}
func limitMemory(int) {}
