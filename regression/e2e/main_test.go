// Package e2e tests everyday use on real agents.
package e2e

import (
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
