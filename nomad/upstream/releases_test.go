package upstream

import (
	"testing"

	"github.com/shoenig/test"
)

func TestCheckRelease(t *testing.T) {
	for _, release := range []string{"1.7.0", "1.7.7", "1.9.7", "1.10.5-dev", "1.11.3"} {
		test.NoError(t, CheckRelease(release))
	}
	for _, release := range []string{"1.6.10", "0.12.1", "1.12.0-beta.1", "2.0.5", "1.9.7+ent", "latest"} {
		test.ErrorContains(t, CheckRelease(release), release)
	}
}
