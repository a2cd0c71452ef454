package config

import (
	"errors"
	"net/url"
	"regexp"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// UI configures the web UI.
type UI struct {
	Enabled bool
	// ShowCLIHints lets commands print a link to the page of what they show.
	ShowCLIHints  bool
	Label         UILabel
	Consul, Vault UILink
}

// UILabel tells one cluster's pages from another's.
type UILabel struct{ Text, BackgroundColor, TextColor string }

// UILink leads to another product's UI.
type UILink struct{ BaseUIURL string }

func (u *UI) section() section.Section {
	*u = UI{Enabled: true, ShowCLIHints: true}
	return section.Section{
		Root: schema.Keys{"ui": uiKeys(u)},
	}
}

func uiKeys(u *UI) schema.Key {
	link := func(to *UILink) schema.Key {
		return schema.OpenBlock(schema.Keys{"ui_url": schema.NonZero(&to.BaseUIURL, pageURL)})
	}
	return schema.OpenBlock(schema.Keys{
		"enabled":        schema.Override(&u.Enabled, schema.Bool),
		"show_cli_hints": schema.Override(&u.ShowCLIHints, schema.Bool),
		"consul":         link(&u.Consul),
		"vault":          link(&u.Vault),
		"label": schema.OpenBlock(schema.Keys{
			"text":             schema.NonZero(&u.Label.Text, schema.Line),
			"background_color": schema.NonZero(&u.Label.BackgroundColor, color),
			"text_color":       schema.NonZero(&u.Label.TextColor, color),
		}),
		"content_security_policy": section.NoEffect,
	})
}

func pageURL(s string) (string, error) {
	if parsed, err := url.Parse(s); s != "" && (err != nil || parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", errors.New("must start with http:// or https://")
	}
	return s, nil
}

func color(s string) (string, error) {
	if !regexp.MustCompile(`^(#[[:xdigit:]]{3,8}|[[:alpha:]]*|[[:alpha:]]+\([\w\s.,%/+-]+\))$`).MatchString(s) {
		return "", errors.New(`must be a CSS color, such as "teal" or "#0a7f78"`)
	}
	return s, nil
}
