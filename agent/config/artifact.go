package config

import (
	"time"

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

var _ = addSection(section{
	defaults: func(c *Config) {
		const timeout, size = 30 * time.Minute, 100_000_000_000
		c.Artifact = Artifact{
			HTTPReadTimeout: timeout, GitTimeout: timeout, HgTimeout: timeout,
			HTTPMaxSize: size, DecompressionSizeLimit: size, DecompressionFileCountLimit: 4096,
		}
	},
	client: func(l *loader) schema.Keys {
		a := &l.config.Artifact
		return schema.Keys{"artifact": schema.OpenBlock(schema.Keys{
			"http_read_timeout":              schema.Override(&a.HTTPReadTimeout, schema.Duration),
			"git_timeout":                    schema.Override(&a.GitTimeout, schema.Duration),
			"hg_timeout":                     schema.Override(&a.HgTimeout, schema.Duration),
			"http_max_size":                  schema.Override(&a.HTTPMaxSize, byteSize),
			"decompression_size_limit":       schema.Override(&a.DecompressionSizeLimit, byteSize),
			"decompression_file_count_limit": schema.Override(&a.DecompressionFileCountLimit, schema.Count),
			"disable_artifact_inspection":    schema.Override(&a.DisableInspection, schema.Bool),
			"set_environment_variables": schema.Override(&a.Environment, func(s string) ([]string, error) {
				return schema.SplitList(s), nil
			}),
		}.With(noEffectKeys(`gcs_timeout s3_timeout disable_filesystem_isolation filesystem_isolation_extra_paths`)))}
	},
})
