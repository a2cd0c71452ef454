package sim

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/patch"
)

var reversed = flag.Bool("reversed", false, "build the simulation without each patch, and look for its fault")

// huntSeeds is how many histories a reversed patch gets to break its invariant in.
const huntSeeds = 400

// reach says, by number, which invariant each patch upholds, or else why the simulation cannot tell.
var reach = map[string]struct {
	breaks invariant
	beyond string
}{
	"0001": {breaks: oneHolder},
	"0002": {breaks: settles},
	"0003": {beyond: "templates are rendered by worker processes, which virtual time cannot include"},
	"0004": {breaks: pluginsLast},
	"0005": {breaks: exitsNoticed},
}

func loadPatches(t *testing.T) (repo string, all []patch.Patch) {
	repo, err := filepath.Abs("../..")
	must.NoError(t, err)
	all, err = patch.Load(repo)
	must.NoError(t, err)
	return repo, all
}

func TestEveryPatchHasItsReachStated(t *testing.T) {
	_, all := loadPatches(t)
	for _, p := range all {
		must.MapContainsKey(t, reach, p.Number())
	}
	must.MapLen(t, len(all), reach)
}

func TestReversedPatches(t *testing.T) {
	if !*reversed {
		t.Skip("it builds the simulation once for each patch; run make soak-patches")
	}
	repo, all := loadPatches(t)
	for _, p := range all {
		t.Run(p.Name, func(t *testing.T) {
			want := reach[p.Number()]
			if want.beyond != "" {
				t.Skip("out of reach: ", want.beyond)
			}
			scratch := t.TempDir()
			overlay, err := p.Reverse(repo, scratch)
			must.NoError(t, err)
			binary := filepath.Join(scratch, "sim.test")
			output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-overlay", overlay, "-o", binary, ".").CombinedOutput()
			must.NoError(t, err, must.Sprint(string(output)))

			caught := false
			eachHistory(t, binary, *firstSeed, huntSeeds, func(seed uint64, trace string, _ error) bool {
				if _, verdict, broken := strings.Cut(trace, brokenMark); broken {
					t.Logf("seed %d breaks: %s", seed, verdict)
					caught = strings.HasPrefix(verdict, string(want.breaks))
				}
				return !caught
			})
			must.True(t, caught, must.Sprintf("%d histories never broke %q", huntSeeds, want.breaks))
		})
	}
}
