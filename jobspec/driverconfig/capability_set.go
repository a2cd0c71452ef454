package driverconfig

import (
	"fmt"
	"slices"
	"strings"
)

// CapabilitySet has a bit for each Linux capability, at the kernel's number for it.
type CapabilitySet uint64

// DefaultCapabilitySet holds audit_write, chown, dac_override, fowner, fsetid,
// kill, mknod, net_bind_service, setfcap, setgid, setpcap, setuid and sys_chroot.
const DefaultCapabilitySet CapabilitySet = 0xa80405fb

// capabilitiesByNumber follows linux/capability.h.
var capabilitiesByNumber = []string{
	"chown", "dac_override", "dac_read_search", "fowner", "fsetid", "kill", "setgid", "setuid",
	"setpcap", "linux_immutable", "net_bind_service", "net_broadcast", "net_admin", "net_raw", "ipc_lock", "ipc_owner",
	"sys_module", "sys_rawio", "sys_chroot", "sys_ptrace", "sys_pacct", "sys_admin", "sys_boot", "sys_nice",
	"sys_resource", "sys_time", "sys_tty_config", "mknod", "lease", "audit_write", "audit_control", "setfcap",
	"mac_override", "mac_admin", "syslog", "wake_alarm", "block_suspend", "audit_read", "perfmon", "bpf",
	"checkpoint_restore",
}

// ParseCapabilitySet reads "all" and names such as "chown" or "CAP_CHOWN".
func ParseCapabilitySet(names ...string) (set CapabilitySet, err error) {
	for _, name := range names {
		plain := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "cap_")
		if number := slices.Index(capabilitiesByNumber, plain); number >= 0 {
			set |= 1 << number
		} else if plain == "all" {
			set |= 1<<len(capabilitiesByNumber) - 1
		} else {
			return 0, fmt.Errorf("names %q, which is not a Linux capability", name)
		}
	}
	return set, nil
}

func (set CapabilitySet) String() string {
	var names []string
	for number, name := range capabilitiesByNumber {
		if set>>number&1 == 1 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
