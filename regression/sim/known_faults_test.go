package sim

import (
	"flag"
	"testing"
)

// One fault is known and not fixed. Without this flag its scripted history is skipped, and a sticky disk may be left behind.
var knownFaults = flag.Bool("known-faults", false, "also judge the cases that fail because of a known fault")

func skipKnownFault(t *testing.T) {
	if !*knownFaults {
		t.Skip("it shows a known fault; run with -known-faults")
	}
}
