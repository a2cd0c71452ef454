package config

import "time"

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
	client: func(l *loader) keys {
		a := &l.config.Artifact
		return keys{"artifact": openBlock(keys{
			"http_read_timeout":              override(&a.HTTPReadTimeout, duration),
			"git_timeout":                    override(&a.GitTimeout, duration),
			"hg_timeout":                     override(&a.HgTimeout, duration),
			"http_max_size":                  override(&a.HTTPMaxSize, byteSize),
			"decompression_size_limit":       override(&a.DecompressionSizeLimit, byteSize),
			"decompression_file_count_limit": override(&a.DecompressionFileCountLimit, count),
			"disable_artifact_inspection":    override(&a.DisableInspection, boolean),
			"set_environment_variables": override(&a.Environment, func(s string) ([]string, error) {
				return splitList(s), nil
			}),
		}.with(noEffectKeys(`gcs_timeout s3_timeout disable_filesystem_isolation filesystem_isolation_extra_paths`)))}
	},
})
