package config

import (
	"time"

	"github.com/drover/drover/internal/schema"
)

// Template is the client's template block.
type Template struct {
	FunctionDenylist   []string
	DisableFileSandbox bool
	MaxStale           time.Duration
	BlockQueryWait     time.Duration
	// Wait is for templates without a wait of their own, and WaitBounds for those with one.
	Wait, WaitBounds                    TemplateWait
	ConsulRetry, VaultRetry, NomadRetry TemplateRetry
}

// TemplateWait says for how long data must be quiet, and how long to wait for that.
type TemplateWait struct{ Min, Max time.Duration }

// TemplateRetry says how a failed read is repeated. Zero attempts are unlimited.
type TemplateRetry struct {
	Attempts            int
	Backoff, MaxBackoff time.Duration
}

var _ = addSection(section{defaults: defaultTemplate, client: templateKeys, finish: checkTemplateBlock})

func defaultTemplate(c *Config) {
	retry := TemplateRetry{Attempts: 12, Backoff: 250 * time.Millisecond, MaxBackoff: time.Minute}
	c.Template = Template{
		FunctionDenylist: []string{"executeTemplate", "plugin", "writeToFile"},
		MaxStale:         87600 * time.Hour, BlockQueryWait: 5 * time.Minute,
		Wait:        TemplateWait{Min: 5 * time.Second, Max: 4 * time.Minute},
		ConsulRetry: retry, VaultRetry: retry, NomadRetry: retry,
	}
}

func templateKeys(l *loader) schema.Keys {
	t := &l.config.Template
	// Unlike most lists, this one can be emptied.
	denylist := schema.OnPresent(func() { t.FunctionDenylist = nil }, schema.Replace(&t.FunctionDenylist, schema.Line))
	wait := func(w *TemplateWait) schema.Key {
		return schema.OpenBlock(schema.Keys{"min": schema.Override(&w.Min, schema.Duration), "max": schema.Override(&w.Max, schema.Duration)})
	}
	retry := func(r *TemplateRetry) schema.Key {
		return schema.OpenBlock(schema.Keys{
			"attempts":    schema.Override(&r.Attempts, schema.Count),
			"backoff":     schema.Override(&r.Backoff, schema.Duration),
			"max_backoff": schema.Override(&r.MaxBackoff, schema.Duration),
		})
	}
	return schema.Keys{"template": schema.OpenBlock(schema.Keys{
		"function_denylist":    denylist,
		"function_blacklist":   denylist,
		"disable_file_sandbox": schema.NonZero(&t.DisableFileSandbox, schema.Bool),
		"max_stale":            schema.Override(&t.MaxStale, schema.Duration),
		"block_query_wait":     schema.NonZero(&t.BlockQueryWait, schema.Duration),
		"wait":                 wait(&t.Wait),
		"wait_bounds":          wait(&t.WaitBounds),
		"consul_retry":         retry(&t.ConsulRetry),
		"vault_retry":          retry(&t.VaultRetry),
		"nomad_retry":          retry(&t.NomadRetry),
	})}
}

func checkTemplateBlock(l *loader) {
	check := func(name string, w TemplateWait) {
		if path := "client.template." + name + ".max"; w.Max != 0 && w.Min > w.Max {
			l.Warn(path, "(%v) is below min (%v), which therefore has no effect", w.Max, w.Min)
		}
	}
	check("wait", l.config.Template.Wait)
	check("wait_bounds", l.config.Template.WaitBounds)
}
