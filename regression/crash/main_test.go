// Package crash breaks real agents, their network and their disks, and looks
// for what was lost, doubled or leaked. See docs/internals/reliability.md.
package crash

import (
	"flag"
	"testing"

	"github.com/drover/drover/regression/harness"
)

var (
	rounds = flag.Int("rounds", 4, "rounds of faults")
	seed   = flag.Uint64("seed", 1, "chooses the faults")
	tasks  = flag.Int("tasks", 100, "batch tasks to run before looking for leaks")
)

func TestMain(m *testing.M) { harness.Main(m) }
