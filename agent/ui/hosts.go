package ui

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/internal/glob"
)

// localNames mean this machine, and no site can register one.
var localNames = []string{"localhost", "*.localhost", "localhost.localdomain", "host.docker.internal", "host.containers.internal"}

// hostGuard stops DNS rebinding: a site points its own name at the agent's address, and its
// pages then have the agent's origin. Only the Host header gives them away.
type hostGuard struct {
	names []string
	// always and onLoopback say on which connections the names are checked.
	always, onLoopback bool
	dev                bool
}

func newHostGuard(c *config.Config) hostGuard {
	// Without a host name there is one name fewer.
	machine, _ := os.Hostname()
	// Such a page has no token, and the agent has no certificate for its name.
	exposed := !c.ACL.Enabled && !c.TLS.HTTP
	return hostGuard{
		names:      slices.Concat(localNames, c.HTTPAllowedHosts, []string{nameOf(machine), nameOf(c.BindAddr), nameOf(c.Advertise.HTTP)}),
		always:     len(c.HTTPAllowedHosts) > 0,
		onLoopback: exposed && slices.ContainsFunc(c.Bind.HTTP, func(a netip.AddrPort) bool { return a.Addr().IsLoopback() }),
		dev:        c.Dev,
	}
}

// check treats programs as it does browsers, since a page can send a GET that looks like curl's.
func (g hostGuard) check(r *http.Request) error {
	name := nameOf(r.Host)
	if !g.appliesTo(r) || g.knows(name) {
		return nil
	}
	return fmt.Errorf("this agent does not answer under the name %q, which a web page could have pointed at it; "+
		"use localhost or an IP address, or add the name to http_allowed_hosts in the agent's configuration", name)
}

func (g hostGuard) appliesTo(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	// A dev agent on any address may be read under any name, but not changed by a page.
	pageWrites := r.Header.Get("Origin") != "" && (r.Method != http.MethodGet || r.Header.Get("Upgrade") != "")
	return g.always || g.onLoopback && (local == nil || local.IP.IsLoopback()) || g.dev && pageWrites
}

// knows admits no name at all, as in a load balancer's HTTP/1.0 check. A browser always sends one.
func (g hostGuard) knows(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || name == "" || glob.MatchAny(g.names, name)
}

func nameOf(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}
