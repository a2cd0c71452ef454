package container

import (
	"slices"
	"strings"

	"github.com/drover/drover/client/driver/container/plugin"
)

// engineDefaultCaps are the capabilities that an engine may grant unasked.
var engineDefaultCaps = []string{
	"audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod",
	"net_bind_service", "net_raw", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot",
}

// checkAllowed refuses what the plugin block does not allow. Links are followed later, as volumes and devices are added.
func (s *spec) checkAllowed() error {
	if refusals := s.plugin.Refusals(s.judged()); len(refusals) > 0 {
		return invalidf("%s", strings.Join(refusals, "; "))
	}
	return nil
}

func (s *spec) judged() plugin.Task {
	return plugin.Task{Container: s.c, AllocID: s.task.ID.AllocID, Dir: s.task.Dir, SharedDir: s.task.SharedDir, GroupHasNetwork: s.task.Network != nil}
}

// asInvalid makes a guard's refusal, if there is one, end the task.
func asInvalid(refusal error) error {
	if refusal == nil {
		return nil
	}
	return invalidError{refusal}
}

// capabilities also drops those of the engine's defaults that are not allowed.
func (s *spec) capabilities() (add, drop []string) {
	add, drop = plugin.CapNames(s.c.CapAdd), plugin.CapNames(s.c.CapDrop)
	if !slices.Contains(drop, "all") {
		drop = append(drop, slices.DeleteFunc(slices.Clone(engineDefaultCaps), s.plugin.AllowsCap)...)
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
