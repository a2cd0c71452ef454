package config

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config/providers"
)

func TestTemplateBlock(t *testing.T) {
	plain, _ := loadDev(t)
	must.Eq(t, []string{"executeTemplate", "plugin", "writeToFile"}, plain.Template.FunctionDenylist)

	c, warnings := loadDev(t, `client { template {
		function_denylist = []
		max_stale = "0s"
		wait_bounds { min = "1s", max = "1m" }
		vault_retry { attempts = 0 }
	} }`, `client { template { disable_file_sandbox = true } }`)
	must.SliceEmpty(t, warnings)
	want := plain.Template
	want.FunctionDenylist, want.DisableFileSandbox, want.MaxStale = nil, true, 0
	want.WaitBounds, want.VaultRetry.Attempts = providers.TemplateWait{Min: time.Second, Max: time.Minute}, 0
	must.Eq(t, want, c.Template)
}
