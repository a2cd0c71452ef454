// Package everyday holds scenarios that pass on Drover and on upstream alike.
package everyday

import (
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
