// Package e2e tests Drover's agents, tasks and clusters on real processes.
package e2e

import (
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
