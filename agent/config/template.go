package config

import "time"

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

func templateKeys(l *loader) keys {
	t := &l.config.Template
	// Unlike most lists, this one can be emptied.
	denylist := after(func() { t.FunctionDenylist = nil }, replaced(&t.FunctionDenylist, line))
	wait := func(w *TemplateWait) key {
		return openBlock(keys{"min": override(&w.Min, duration), "max": override(&w.Max, duration)})
	}
	retry := func(r *TemplateRetry) key {
		return openBlock(keys{
			"attempts":    override(&r.Attempts, count),
			"backoff":     override(&r.Backoff, duration),
			"max_backoff": override(&r.MaxBackoff, duration),
		})
	}
	return keys{"template": openBlock(keys{
		"function_denylist":    denylist,
		"function_blacklist":   denylist,
		"disable_file_sandbox": setting(&t.DisableFileSandbox, boolean),
		"max_stale":            override(&t.MaxStale, duration),
		"block_query_wait":     setting(&t.BlockQueryWait, duration),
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
			l.warn(l.origin[path], path, "(%v) is below min (%v), which therefore has no effect", w.Max, w.Min)
		}
	}
	check("wait", l.config.Template.Wait)
	check("wait_bounds", l.config.Template.WaitBounds)
}
