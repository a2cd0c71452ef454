package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/drover/drover/internal/schema"
)

const rawExecOption = "driver.raw_exec.enable"

// probesNeverRun are the fingerprinters that an operator denies to keep an
// agent from calling out. Drover has none of them.
var probesNeverRun = []string{"env_aws", "env_gce", "env_azure", "env_digitalocean", "consul", "vault"}

var currentSpelling = strings.NewReplacer("whitelist", "allowlist", "blacklist", "denylist")

func checkOption(name, value string) error {
	if name != rawExecOption {
		return nil
	}
	_, err := schema.Bool(value)
	return err
}

// applyOptions reads the merged client.options. A list replaces its default,
// even if it is empty; its two spellings add up.
func (l *loader) applyOptions() {
	c := &l.config.Client
	lists := map[string]*[]string{
		"driver.allowlist":     &c.DriverAllowlist,
		"driver.denylist":      &c.DriverDenylist,
		"env.denylist":         &c.EnvDenylist,
		"user.denylist":        &c.UserDenylist,
		"user.checked_drivers": &c.UserCheckedDrivers,
	}
	given := map[string][]string{}
	for _, spelling := range slices.Sorted(maps.Keys(c.Options)) {
		name, value := currentSpelling.Replace(spelling), c.Options[spelling]
		path := schema.ChildPath("client.options", spelling)
		switch {
		case lists[name] != nil:
			given[name] = append(given[name], schema.SplitList(value)...)
			*lists[name] = given[name]
		case name == "fingerprint.denylist":
			l.checkDeniedProbes(path, schema.SplitList(value))
		case name == rawExecOption:
			l.applyRawExecOption(path, value)
		case sectionOption(name) != nil:
			sectionOption(name)(l, path, value)
		default:
			l.Warn(path, hasNoEffect)
		}
	}
}

func (l *loader) checkDeniedProbes(path string, names []string) {
	for _, name := range names {
		if !slices.Contains(probesNeverRun, name) {
			l.Warn(path, "%s %s", schema.Quote(name), hasNoEffect)
		}
	}
}

func (l *loader) applyRawExecOption(path, value string) {
	enabled, _ := schema.Bool(value) // checkOption has seen it
	if !l.hasRawExecBlock {
		l.config.RawExec.Enabled = enabled
	} else if enabled != l.config.RawExec.Enabled {
		l.Warn(path, `has no effect beside a plugin "raw_exec" block`)
	}
}

// publicOptions hides the value of an option that Drover does not know, which may be a secret.
func publicOptions(options map[string]string) map[string]string {
	shown := maps.Clone(options)
	for spelling, value := range options {
		name := currentSpelling.Replace(spelling)
		known := name == rawExecOption || name == "user.checked_drivers" || sectionOption(name) != nil ||
			strings.HasSuffix(name, ".allowlist") || strings.HasSuffix(name, ".denylist")
		if !known || hasPassword(value) {
			shown[spelling] = "<redacted>"
		}
	}
	return shown
}

// hasPassword reports whether an address, with or without a scheme, starts with USER:PASSWORD@.
func hasPassword(address string) bool {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	user, _, found := strings.Cut(address, "@")
	return found && !strings.HasPrefix(user, "/") && strings.Contains(user, ":")
}
