package debug

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-sockaddr"
	"github.com/hashicorp/nomad/api"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/agent/httpapi"
)

// harmlessVariables are the environment variables whose values /v1/agent/host
// shows. No list of the secret ones could be complete.
var harmlessVariables = strings.Fields(`
	PATH HOME PWD SHELL USER LOGNAME HOSTNAME TERM TMPDIR TZ LANG LC_ALL
	GOGC GOMAXPROCS GOMEMLIMIT GODEBUG GOTRACEBACK INVOCATION_ID NO_PROXY no_proxy`)

// getAgentHost leaves out what it cannot read, since it must work on a broken machine.
func (d Deps) getAgentHost(r *httpapi.Request) (any, error) {
	host := &api.HostData{
		ResolvConf: fileOrError("/etc/resolv.conf"), Hosts: fileOrError("/etc/hosts"),
		Environment: shownEnvironment(os.Environ()), Disk: map[string]api.DiskUsage{},
	}
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		text := unix.ByteSliceToString
		host.OS = fmt.Sprintf("%s %s %s %s %s",
			text(system.Machine[:]), text(system.Nodename[:]), text(system.Release[:]), text(system.Sysname[:]), text(system.Version[:]))
	}
	addresses, _ := sockaddr.GetAllInterfaces()
	for _, address := range addresses {
		described := map[string]string{}
		for _, names := range [][]sockaddr.AttrName{sockaddr.SockAddrAttrs(), sockaddr.IPAttrs(), sockaddr.IPv4Attrs(), sockaddr.IPv6Attrs(), {"name"}} {
			for _, name := range names {
				if value, err := address.Attr(name); err == nil {
					described[string(name)] = value
				}
			}
		}
		host.Network = append(host.Network, described)
	}
	for _, path := range []string{"/", d.Agent.DataDir, d.Agent.Client.AllocDir} {
		var disk unix.Statfs_t
		if unix.Statfs(path, &disk) == nil {
			megabytes := func(blocks uint64) int64 { return int64(blocks * uint64(disk.Bsize) >> 20) }
			host.Disk[path] = api.DiskUsage{DiskMB: megabytes(disk.Blocks), UsedMB: megabytes(disk.Blocks - disk.Bavail)}
		}
	}

	// Upstream sends the fields at the top, and the api module looks for them in HostData.
	answer := struct {
		AgentID string
		*api.HostData
		Nested *api.HostData `json:"HostData"`
	}{d.Agent.NodeName + "." + d.Agent.Region, host, host}
	if d.Client != nil && r.Param("server_id") == "" {
		answer.AgentID = d.Client.NodeID()
	}
	return answer, nil
}

func fileOrError(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func shownEnvironment(variables []string) map[string]string {
	shown := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if shown[name] = hiddenValue; slices.Contains(harmlessVariables, name) {
			shown[name] = value
		}
	}
	return shown
}
