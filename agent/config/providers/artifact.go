package providers

import (
	"fmt"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// Artifact configures downloads. A zero limit is none.
type Artifact struct {
	HTTPReadTimeout, GitTimeout, HgTimeout time.Duration
	HTTPMaxSize, DecompressionSizeLimit    int64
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
			"http_max_size":                  schema.Override(&a.HTTPMaxSize, largeSize),
			"decompression_size_limit":       schema.Override(&a.DecompressionSizeLimit, largeSize),
			"decompression_file_count_limit": schema.Override(&a.DecompressionFileCountLimit, schema.Count),
			"disable_artifact_inspection":    schema.Override(&a.DisableInspection, schema.Bool),
			"set_environment_variables": schema.Override(&a.Environment, func(s string) ([]string, error) {
				return schema.SplitList(s), nil
			}),
		}.With(section.NoEffectKeys(`gcs_timeout s3_timeout disable_filesystem_isolation filesystem_isolation_extra_paths`)))},
	}
}

// largeSize reads "512", "100GB" (powers of 1000) and "1TiB" (of 1024), also above the 2 GiB of schema.ByteSize.
func largeSize(s string) (int64, error) {
	text, parse := strings.ToLower(strings.TrimSpace(s)), units.FromHumanSize
	if text == "" {
		return 0, schema.ErrBlank
	} else if strings.Contains(text, "i") {
		text, parse = strings.TrimSuffix(text, "b")+"b", units.RAMInBytes
	}
	// The library lets a size overflow.
	const most = 1 << 60
	if size, err := parse(text); err == nil && size >= 0 && size <= most {
		return size, nil
	}
	return 0, fmt.Errorf(`must be a size such as "100GB" or "512MiB", not %s`, schema.Quote(s))
}
