package providers

import (
	"time"

	"github.com/drover/drover/agent/config/section"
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

// TemplateWait delays a render until the data has not changed for Min, but by no more than Max.
type TemplateWait struct{ Min, Max time.Duration }

// TemplateRetry says how a failed read is retried. Zero attempts are unlimited.
type TemplateRetry struct {
	Attempts            int
	Backoff, MaxBackoff time.Duration
}

// Section sets the defaults and returns the keys that change them.
func (t *Template) Section() section.Section {
	retry := TemplateRetry{Attempts: 12, Backoff: 250 * time.Millisecond, MaxBackoff: time.Minute}
	*t = Template{
		FunctionDenylist: []string{"executeTemplate", "plugin", "writeToFile"},
		MaxStale:         87600 * time.Hour, BlockQueryWait: 5 * time.Minute,
		Wait:        TemplateWait{Min: 5 * time.Second, Max: 4 * time.Minute},
		ConsulRetry: retry, VaultRetry: retry, NomadRetry: retry,
	}
	return section.Section{Client: templateKeys(t), Finish: t.finish}
}

func templateKeys(t *Template) schema.Keys {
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

func (t *Template) finish(d *schema.Decoder) {
	check := func(name string, w TemplateWait) {
		if path := "client.template." + name + ".max"; w.Max != 0 && w.Min > w.Max {
			d.Warn(path, "(%v) is below min (%v), which therefore has no effect", w.Max, w.Min)
		}
	}
	check("wait", t.Wait)
	check("wait_bounds", t.WaitBounds)
}
