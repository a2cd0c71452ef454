// Package volumes runs the volume and plugin commands against the test plugin.
package volumes

import (
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
