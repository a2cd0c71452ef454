// Package conformance holds Drover to upstream's interface: each side's CLI
// against the other's agents, the same requests to both, the calls of other
// people's clients, and agent configuration. See docs/internals/conformance.md.
package conformance

import (
	"os"
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func drover(harness.T) string { return os.Getenv(harness.BinaryEnv) }
