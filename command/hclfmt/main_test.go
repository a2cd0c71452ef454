package hclfmt

import (
	"testing"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func newAgent(t *testing.T) *clitest.Agent {
	return clitest.NewAgent(t, cli.App{Commands: Commands()}.Run)
}
