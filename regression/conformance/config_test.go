package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// TestConfigKeysLoad reads the keys that public configurations use. A comment
// in each file names those that Drover warns of, or what it refuses.
func TestConfigKeysLoad(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/config/*.hcl")
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	certificates := harness.New(t, harness.Layout{Servers: 1, TLS: true}).Certificates
	certificate, key := certificates.Pair("client")
	paths := strings.NewReplacer("@ca", certificates.CA(), "@cert", certificate, "@key", key)
	for _, path := range files {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			must.NoError(t, err)
			checkConfig(t, paths.Replace(string(text)))
		})
	}
}

func checkConfig(t *testing.T, text string) {
	validate := func(t *testing.T, binary string) harness.Result {
		c := harness.New(t, harness.Layout{Servers: 1, Binary: binary})
		return c.Run("config", "validate", c.File("base.hcl", `data_dir = "/var/lib/nomad", client { enabled = true }`), c.File("tested.hcl", text))
	}
	comment := func(start string) string {
		_, rest, _ := strings.Cut(text, start)
		line, _, _ := strings.Cut(rest, "\n")
		return line
	}
	result, problems, code := validate(t, drover(t)), strings.Fields(comment("# Drover warns of: ")), 0
	if refused := comment("# Drover refuses: "); refused != "" {
		problems, code = []string{refused}, 1
	}
	test.Eq(t, code, result.Code, test.Sprint(result))
	test.Eq(t, len(problems), strings.Count(result.Output(), "tested.hcl"), test.Sprint(result))
	for _, problem := range problems {
		test.StrContains(t, result.Output(), problem)
	}

	// A file that upstream refuses would be no example. raft_logstore came with its 2.0.
	if !strings.Contains(text, "raft_logstore") {
		t.Run("upstream", func(t *testing.T) {
			result := validate(t, harness.Upstream(t))
			must.Zero(t, result.Code, must.Sprint(result))
		})
	}
}
