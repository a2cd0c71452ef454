package container

import (
	"slices"
	"strings"
)

// engineDefaultCaps are the capabilities that an engine may grant unasked.
var engineDefaultCaps = []string{
	"audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod",
	"net_bind_service", "net_raw", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot",
}

// checkAllowed refuses what the plugin block does not allow. Volumes are checked as they are mounted.
func (s *spec) checkAllowed() error {
	c, allows := s.c, s.plugin
	if c.Privileged && !allows.AllowPrivileged {
		return invalidf("privileged mode is disabled on this node: its plugin block does not set allow_privileged")
	}
	if refused := slices.DeleteFunc(capNames(c.CapAdd), s.allowsCap); len(refused) > 0 {
		return invalidf("driver does not allow the following capabilities: %s (see allow_caps in its plugin block)", strings.Join(refused, ", "))
	}
	if c.Runtime != "" && !slices.Contains(allows.AllowRuntimes, c.Runtime) {
		return invalidf("requested runtime %q is not allowed (see allow_runtimes in the plugin block)", c.Runtime)
	}
	if limit := int64(allows.PIDsLimit); limit > 0 && (c.PIDsLimit > limit || c.PIDsLimit < 0) {
		return invalidf("pids_limit %d is above the %d that the plugin block allows", c.PIDsLimit, limit)
	}
	for _, space := range []struct {
		name, mode string
		allowed    []string
	}{
		{"pid", c.PIDMode, allows.PIDModes}, {"ipc", c.IPCMode, allows.IPCModes},
		{"uts", c.UTSMode, allows.UTSModes}, {"userns", c.UsernsMode, allows.UsernsModes},
	} {
		kind, _, _ := strings.Cut(space.mode, ":")
		if space.mode != "" && space.allowed != nil && !slices.Contains(space.allowed, kind) {
			return invalidf("%s mode %q is not allowed (see allowed_modes in the plugin block)", space.name, space.mode)
		}
	}
	return nil
}

func (s *spec) allowsCap(name string) bool {
	allowed := capNames(s.plugin.AllowCaps)
	return slices.Contains(allowed, "all") || slices.Contains(allowed, name)
}

// capabilities also drops those of the engine's defaults that are not allowed.
func (s *spec) capabilities() (add, drop []string) {
	add, drop = capNames(s.c.CapAdd), capNames(s.c.CapDrop)
	if !slices.Contains(drop, "all") {
		drop = append(drop, slices.DeleteFunc(slices.Clone(engineDefaultCaps), s.allowsCap)...)
	}
	spell := func(names []string) []string {
		for i, name := range names {
			if names[i] = strings.ToUpper(name); name != "all" {
				names[i] = "CAP_" + names[i]
			}
		}
		return names
	}
	return spell(add), spell(drop)
}

func capNames(given []string) []string {
	names := make([]string, len(given))
	for i, name := range given {
		names[i] = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "cap_")
	}
	return names
}
