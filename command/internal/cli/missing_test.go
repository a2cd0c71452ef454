package cli

import (
	"strings"
	"testing"

	hcli "github.com/hashicorp/cli"
	"github.com/shoenig/test/must"
)

func TestMissingCommand(t *testing.T) {
	some := func() (hcli.Command, error) { return nil, nil }
	have := map[string]hcli.CommandFactory{"job": some, "job run": some, "monitor": some}
	for line, want := range map[string]string{
		"job run plan":        "",
		"job nonsense":        "",
		"nonsense":            "",
		"monitor -json":       "",
		"monitor export":      "monitor export",
		"job plan -diff x":    "job plan",
		"job tag":             "job tag",
		"acl token create -h": "acl token create",
		"volume":              "volume",
	} {
		must.Eq(t, want, missingCommand(strings.Fields(line), have), must.Sprint(line))
	}
}
