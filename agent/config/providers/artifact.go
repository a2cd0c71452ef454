package providers

import (
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// Artifact configures downloads. A zero limit is none.
type Artifact struct {
	HTTPReadTimeout, GitTimeout, HgTimeout time.Duration
	HTTPMaxSize, DecompressionSizeLimit    int
	DecompressionFileCountLimit            int
	DisableInspection                      bool
	Environment                            []string
}

// Section sets the defaults and returns the keys that change them.
func (a *Artifact) Section() section.Section {
	const timeout, size = 30 * time.Minute, 100_000_000_000
	*a = Artifact{
		HTTPReadTimeout: timeout, GitTimeout: timeout, HgTimeout: timeout,
		HTTPMaxSize: size, DecompressionSizeLimit: size, DecompressionFileCountLimit: 4096,
	}
	return section.Section{
		Client: schema.Keys{"artifact": schema.OpenBlock(schema.Keys{
			"http_read_timeout":              schema.Override(&a.HTTPReadTimeout, schema.Duration),
			"git_timeout":                    schema.Override(&a.GitTimeout, schema.Duration),
			"hg_timeout":                     schema.Override(&a.HgTimeout, schema.Duration),
			"http_max_size":                  schema.Override(&a.HTTPMaxSize, schema.ByteSize),
			"decompression_size_limit":       schema.Override(&a.DecompressionSizeLimit, schema.ByteSize),
			"decompression_file_count_limit": schema.Override(&a.DecompressionFileCountLimit, schema.Count),
			"disable_artifact_inspection":    schema.Override(&a.DisableInspection, schema.Bool),
			"set_environment_variables": schema.Override(&a.Environment, func(s string) ([]string, error) {
				return schema.SplitList(s), nil
			}),
		}.With(section.NoEffectKeys(`gcs_timeout s3_timeout disable_filesystem_isolation filesystem_isolation_extra_paths`)))},
	}
}
