package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

const rawExecOption = "driver.raw_exec.enable"

// deniableFingerprinters are those that operators deny to keep an agent from
// calling out. Drover either lacks them or honours the denial, so none draws a warning.
var deniableFingerprinters = []string{"env_aws", "env_gce", "env_azure", "env_digitalocean", "consul", "vault"}

var modernOptionName = strings.NewReplacer("whitelist", "allowlist", "blacklist", "denylist")

func checkOption(name, value string) error {
	if name != rawExecOption {
		return nil
	}
	_, err := schema.Bool(value)
	return err
}

// optionLists returns the options that are lists, each with its field.
func (c *Client) optionLists() map[string]*[]string {
	return map[string]*[]string{
		"driver.allowlist":     &c.DriverAllowlist,
		"driver.denylist":      &c.DriverDenylist,
		"env.denylist":         &c.EnvDenylist,
		"user.denylist":        &c.UserDenylist,
		"user.checked_drivers": &c.UserCheckedDrivers,
	}
}

// applyOptions reads the merged client.options. A list replaces its default,
// even if it is empty; its two spellings add up.
func (l *loader) applyOptions() {
	c := &l.config.Client
	lists := c.optionLists()
	given := map[string][]string{}
	for _, spelling := range slices.Sorted(maps.Keys(c.Options)) {
		name, value := modernOptionName.Replace(spelling), c.Options[spelling]
		path := schema.ChildPath("client.options", spelling)
		switch {
		case lists[name] != nil:
			given[name] = append(given[name], schema.SplitList(value)...)
			*lists[name] = given[name]
		case name == "fingerprint.denylist":
			l.checkDeniedFingerprinters(path, schema.SplitList(value))
		case name == rawExecOption:
			l.applyRawExecOption(path, value)
		case dockerOptions[name] != nil:
			l.config.Containers.applyDockerOption(l.Decoder, path, dockerOptions[name], value)
		default:
			l.Warn(path, section.HasNoEffect)
		}
	}
}

func (l *loader) checkDeniedFingerprinters(path string, names []string) {
	for _, name := range names {
		if !slices.Contains(deniableFingerprinters, name) {
			l.Warn(path, "%s %s", schema.Quote(name), section.HasNoEffect)
		}
	}
}

func (l *loader) applyRawExecOption(path, value string) {
	enabled, _ := schema.Bool(value) // validated by checkOption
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
		name := modernOptionName.Replace(spelling)
		known := name == rawExecOption || name == "user.checked_drivers" || dockerOptions[name] != nil ||
			strings.HasSuffix(name, ".allowlist") || strings.HasSuffix(name, ".denylist")
		if !known || section.HasPassword(value) {
			shown[spelling] = "<redacted>"
		}
	}
	return shown
}

// DeniesFingerprint reports whether client.options turns a fingerprinter off.
func (c Client) DeniesFingerprint(name string) bool {
	return slices.Contains(schema.SplitList(c.Options["fingerprint.denylist"]+","+c.Options["fingerprint.blacklist"]), name)
}
