package keepertest

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/fingerprint"
)

// TwoCores returns the first two cores of this machine.
func TwoCores(t testing.TB) []uint16 {
	cores, err := fingerprint.HostCores()
	must.NoError(t, err)
	if len(cores) < 2 {
		Unavailable(t, "needs two cores")
	}
	return cores[:2]
}
