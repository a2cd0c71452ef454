package network

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/containerd/go-cni"
	"github.com/containernetworking/cni/pkg/types"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func TestEveryKindOfFileIsANetwork(t *testing.T) {
	h := &host{Config: Config{ConfigDir: t.TempDir()}}
	for file, text := range map[string]string{
		"a.conf": `{"cniVersion":"1.0.0","name":"a","type":"bridge"}`, "b.json": `{"cniVersion":"1.0.0","name":"b","type":"bridge"}`,
		"c.conflist": `{"cniVersion":"1.0.0","name":"c","plugins":[{"type":"bridge"}]}`,
	} {
		must.NoError(t, os.WriteFile(filepath.Join(h.ConfigDir, file), []byte(text), 0o644))
	}
	must.Eq(t, []string{"a", "b", "c"}, slices.Sorted(maps.Keys(h.lists())))
}

func TestSparseResultsGiveAnAddress(t *testing.T) {
	with := func(sandbox, ip string, dns ...types.DNS) *api.AllocNetworkStatus {
		device := &cni.Config{Sandbox: sandbox, IPConfigs: []*cni.IPConfig{{IP: net.ParseIP(ip)}}}
		return statusOf(&cni.Result{Interfaces: map[string]*cni.Config{"eth0": device}, DNS: dns})
	}
	must.Eq(t, &api.AllocNetworkStatus{InterfaceName: "eth0", Address: "fd00::2", AddressIPv6: "fd00::2"}, with("/ns", "fd00::2"))
	must.Eq(t, &api.AllocNetworkStatus{InterfaceName: "eth0", Address: "10.0.0.2"}, with("", "10.0.0.2", types.DNS{}))
	must.Eq(t, []string{"10.0.0.53"}, with("/ns", "10.0.0.2", types.DNS{Nameservers: []string{"10.0.0.53"}}, types.DNS{}).DNS.Servers)
}

func TestLostNetworkLeavesTheFirewallRulesOfItsOldAddress(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"bridge", "firewall", "portmap"} {
		script := fmt.Sprintf("#!/bin/sh\necho $CNI_COMMAND %s >>%s/calls\n", name, dir)
		must.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
	}
	h := &host{Config: Config{PluginDirs: []string{dir}}}
	must.NoError(t, h.detach(t.Context(), &attachment{List: h.bridgeList()}, "test", filepath.Join(dir, "gone")))
	calls, err := os.ReadFile(filepath.Join(dir, "calls"))
	must.NoError(t, err)
	must.Eq(t, "DEL portmap\nDEL bridge\n", string(calls))
}
