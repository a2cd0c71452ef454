package fingerprint

import (
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/version"
)

func TestMeasure(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the client runs only on Linux")
	}
	m, err := Measure(Options{AllocDir: t.TempDir(), Interface: "lo", Total: model.Capacity{CPU: 900}, Reserved: model.Capacity{CPU: 100}})
	must.NoError(t, err)
	for name, want := range map[string]string{
		"cpu.totalcompute": "900", "cpu.usablecompute": "800", "kernel.name": "linux",
		"nomad.version": version.Full, "unique.network.ip-address": "127.0.0.1",
	} {
		must.Eq(t, want, m.Attributes[name])
	}
	must.Positive(t, m.Total.MemoryMB)
	must.Positive(t, m.Total.DiskMB)
	must.Len(t, runtime.NumCPU(), m.Total.Cores)
}

func TestChooseAddresses(t *testing.T) {
	for want, opts := range map[string]Options{
		"default=10.0.0.2 default=fd00::2":    {},
		"default=fd00::2 default=10.0.0.2":    {PreferredFamily: "ipv6"},
		"default=127.0.0.1 lan=192.168.1.2":   {Interface: "lo", HostNetworks: []HostNetwork{{Name: "lan", CIDR: "192.168.0.0/16"}}},
		"default=192.168.1.2":                 {HostNetworks: []HostNetwork{{Name: "default", Interface: "eth0"}}},
		`network_interface "eth9" is missing`: {Interface: "eth9"},
	} {
		ip := netip.MustParseAddr
		all := []address{{"lo", ip("127.0.0.1")}, {"eth0", ip("192.168.1.2")}, {"eth1", ip("fe80::2")}, {"eth1", ip("fd00::2")}, {"eth1", ip("10.0.0.2")}}
		chosen, err := choose(all, "eth1", opts)
		if err != nil {
			must.ErrorContains(t, err, want)
			continue
		}
		var got []string
		for _, a := range chosen {
			got = append(got, a.Network+"="+a.IP)
		}
		must.Eq(t, want, strings.Join(got, " "))
	}
}
