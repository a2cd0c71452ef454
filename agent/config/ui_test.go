package config

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestUI(t *testing.T) {
	c, warnings := load(t, append(withFiles(t, `ui {
		label { text = "staging", background_color = "rgb(0, 90, 140)", text_color = "#fff" }
		consul { ui_url = "https://consul.test/ui" }
		theme = "dark"
	}`), "-dev")...)
	must.Eq(t, UI{
		Enabled: true, ShowCLIHints: true, Label: UILabel{"staging", "rgb(0, 90, 140)", "#fff"}, Consul: UILink{"https://consul.test/ui"},
	}, c.UI)
	must.Len(t, 1, warnings)
	must.StrContains(t, warnings[0], "ui.theme")

	c, _ = load(t, append(withFiles(t, `ui { enabled = true }`, `ui { enabled = false }`), "-dev")...)
	must.False(t, c.UI.Enabled)

	_, err := pageURL("javascript:alert(1)")
	must.ErrorContains(t, err, "http://")
	_, err = color("red; top: 0")
	must.ErrorContains(t, err, "CSS color")
}
