package config

import (
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestAllowedHosts(t *testing.T) {
	c, warnings := load(t, append(withFiles(t, `http_allowed_hosts = ["Nomad.Example.com."]`, `http_allowed_hosts = ["*.lab.test"]`), "-dev")...)
	must.Eq(t, []string{"nomad.example.com", "*.lab.test"}, c.HTTPAllowedHosts)
	must.SliceEmpty(t, warnings)

	for _, entry := range []string{"", "https://nomad.test", "nomad.test:4646", "a.test, b.test"} {
		_, err := allowedHost(entry)
		test.ErrorContains(t, err, "no scheme or port", test.Sprint(entry))
	}
}
