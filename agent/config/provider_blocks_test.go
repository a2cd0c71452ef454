package config

import (
	"os"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func TestArtifactLimitsTakeLargeSizes(t *testing.T) {
	for text, want := range map[string]int64{"100GB": 100e9, "2GiB": 2 << 30, "1.5 TB": 15e11, "3gi": 3 << 30, "10K": 10e3, "512": 512, "0": 0} {
		c, _ := loadDev(t, `client { artifact { http_max_size = "`+text+`", decompression_size_limit = "`+text+`" } }`)
		must.Eq(t, [2]int64{want, want}, [2]int64{c.Artifact.HTTPMaxSize, c.Artifact.DecompressionSizeLimit})
	}
	for _, text := range []string{"much", "-1GB", "99999999PB"} {
		_, _, err := FromArgs(append(withFiles(t, `client { artifact { http_max_size = "`+text+`" } }`), "-dev"))
		must.ErrorContains(t, err, "http_max_size: must be a size")
	}
}

func TestOneTemplateKeyKeepsTheOtherDefaults(t *testing.T) {
	plain, _ := loadDev(t)
	want := plain.Template
	want.ConsulRetry.Backoff = time.Second
	c, _ := loadDev(t, `client { template { consul_retry { backoff = "1s" } } }`)
	must.Eq(t, want, c.Template)

	must.NoError(t, os.WriteFile("c.json", []byte(`{"client": {"template": {"consul_retry": {"backoff": "1s"}}}}`), 0o600))
	c, _ = load(t, "-dev", "-config", "c.json")
	must.Eq(t, want, c.Template)

	c, _ = loadDev(t, `client { template { function_denylist = ["env"] } }`)
	must.Eq(t, []string{"env"}, c.Template.FunctionDenylist)
}
