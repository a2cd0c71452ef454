package exec

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/keeper/jail"
	"github.com/drover/drover/jobspec/driverconfig"
)

const defaultChroot = "/bin /etc /lib /lib32 /lib64 /run/resolvconf /run/systemd/resolve /sbin /usr"

func (d *Driver) jail(task *driver.Task, user *keeper.User, config driverconfig.ExecIsolation) (*jail.Jail, error) {
	capabilities, err := d.capabilities(config, user == nil || user.UID == 0)
	if err != nil {
		return nil, err
	}
	for _, device := range task.Devices {
		if p := device.Permissions; p != "" && (!strings.Contains(p, "r") || !strings.Contains(p, "w")) {
			return nil, fmt.Errorf("the %s driver cannot limit device %s to the permissions %q", d.name, device.HostPath, p)
		}
	}
	j := &jail.Jail{
		Root: task.Dir, Shared: task.SharedDir, System: d.config.System(), Hidden: d.hiddenFrom(task),
		Mounts: task.Mounts, Devices: task.Devices,
		HostPID:      cmp.Or(config.PIDMode, d.config.DefaultPIDMode) == driverconfig.HostNamespace,
		HostIPC:      cmp.Or(config.IPCMode, d.config.DefaultIPCMode) == driverconfig.HostNamespace,
		NoPivot:      d.config.NoPivotRoot,
		Capabilities: uint64(capabilities), Seccomp: !d.config.NoSeccomp, DeviceRules: d.deviceRules(task, uint64(capabilities)),
	}
	// Abstract sockets belong to a network, and another process's entry in /proc leads to its root.
	j.Landlock = !d.config.NoLandlock && (task.Network == nil || j.HostPID)
	if task.DNS != nil {
		host, _ := os.ReadFile("/etc/resolv.conf")
		j.ResolvConf, err = resolvConf(string(host), task.DNS)
	}
	return j, err
}

// netBindService is the default of a task that is not root.
const netBindService driverconfig.CapabilitySet = 1 << 10

// capabilities are those of the user's default set that the agent allows, less cap_drop, plus cap_add.
func (d *Driver) capabilities(config driverconfig.ExecIsolation, root bool) (driverconfig.CapabilitySet, error) {
	if denied := config.CapAdd &^ d.allowed; denied != 0 {
		return 0, fmt.Errorf("driver does not allow the following capabilities: %s", denied)
	}
	usual := netBindService
	if root {
		usual = driverconfig.DefaultCapabilitySet
	}
	return usual&d.allowed&^config.CapDrop | config.CapAdd, nil
}

// resolvConf keeps the host's lines of each kind that dns leaves out.
func resolvConf(host string, dns *api.DNSConfig) (string, error) {
	var text strings.Builder
	for _, kind := range []struct {
		keyword, separator string
		values             []string
	}{
		{"nameserver", "\nnameserver ", dns.Servers},
		{"search", " ", dns.Searches},
		{"options", " ", dns.Options},
	} {
		if strings.ContainsAny(strings.Join(kind.values, ""), "\r\n") {
			return "", fmt.Errorf("network.dns: a value in %q contains a line break", kind.values)
		}
		if len(kind.values) > 0 {
			fmt.Fprintln(&text, kind.keyword, strings.Join(kind.values, kind.separator))
			continue
		}
		for line := range strings.Lines(host) {
			if fields := strings.Fields(line); len(fields) > 1 && fields[0] == kind.keyword {
				fmt.Fprintln(&text, strings.Join(fields, " "))
			}
		}
	}
	return text.String(), nil
}

// System is ChrootEnv, or its default.
func (c Config) System() map[string]string {
	if len(c.ChrootEnv) > 0 {
		return c.ChrootEnv
	}
	system := map[string]string{}
	for path := range strings.FieldsSeq(defaultChroot) {
		system[path] = path
	}
	return system
}
