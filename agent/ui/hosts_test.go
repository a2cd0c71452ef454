package ui

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
)

func boundTo(addresses ...string) *config.Config {
	c := &config.Config{UI: config.UI{Enabled: true}}
	for _, address := range addresses {
		c.Bind.HTTP = append(c.Bind.HTTP, netip.AddrPortFrom(netip.MustParseAddr(address), 4646))
	}
	return c
}

func TestLoopbackAgentRefusesForeignNames(t *testing.T) {
	c := boundTo("127.0.0.1")
	c.Advertise.HTTP = "Advertised.test:4646"
	for _, host := range []string{"other.test", "other.test:4646", "localhost.other.test", "127.0.0.1.other.test", "notlocalhost"} {
		for _, path := range []string{"/v1/jobs", "/v1/agent/health", "/ui/", "/ui/assets/settings.json", "/"} {
			got := send(c, "GET http://"+host+path)
			test.Eq(t, 403, got.Code, test.Sprint(host, path))
			test.StrContains(t, got.Body.String(), "http_allowed_hosts")
		}
		sameOrigin := "Origin: http://" + host
		test.Eq(t, 403, send(c, "POST http://"+host+"/v1/jobs", sameOrigin).Code)
		test.Eq(t, 403, send(c, "GET http://"+host+"/v1/client/allocation/a/exec", sameOrigin, "Upgrade: websocket").Code)
		test.Eq(t, 403, send(c, "GET http://"+host+"/v1/jobs", "X-Forwarded-Host: localhost").Code)
	}

	machine, err := os.Hostname()
	must.NoError(t, err)
	for _, host := range []string{"127.0.0.1:4646", "[::1]:4646", "[::1]", "10.0.0.1", "localhost", "LocalHost.:80", "a.localhost", "advertised.test", machine} {
		test.Eq(t, reachedAPI, send(c, "PUT http://"+host+"/v1/jobs").Code, test.Sprint(host))
	}
}

func TestWhichAgentsCheckNames(t *testing.T) {
	with := func(c *config.Config, change func(*config.Config)) *config.Config {
		change(c)
		return c
	}
	allow := func(names ...string) func(*config.Config) {
		return func(c *config.Config) { c.HTTPAllowedHosts = names }
	}
	for name, c := range map[string]struct {
		config        *config.Config
		arrives, host string
		refused       bool
	}{
		"IPv6":               {boundTo("::1"), "::1", "other.test", true},
		"no name":            {boundTo("127.0.0.1"), "127.0.0.1", "", false},
		"loopback of two":    {boundTo("10.0.0.1", "127.0.0.1"), "127.0.0.1", "other.test", true},
		"other of two":       {boundTo("10.0.0.1", "127.0.0.1"), "10.0.0.1", "other.test", false},
		"every address":      {boundTo("0.0.0.0"), "127.0.0.1", "other.test", false},
		"ACLs":               {with(boundTo("127.0.0.1"), func(c *config.Config) { c.ACL.Enabled = true }), "127.0.0.1", "other.test", false},
		"TLS":                {with(boundTo("127.0.0.1"), func(c *config.Config) { c.TLS.HTTP = true }), "127.0.0.1", "other.test", false},
		"a proxy":            {with(boundTo("127.0.0.1"), allow("proxy.test")), "127.0.0.1", "Proxy.test:443", false},
		"not the proxy":      {with(boundTo("127.0.0.1"), allow("proxy.test")), "127.0.0.1", "a.proxy.test", true},
		"a pattern":          {with(boundTo("127.0.0.1"), allow("*.proxy.test")), "127.0.0.1", "a.proxy.test", false},
		"any name":           {with(boundTo("127.0.0.1"), allow("*")), "127.0.0.1", "other.test", false},
		"a list on any port": {with(boundTo("0.0.0.0"), allow("proxy.test")), "10.0.0.1", "other.test", true},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.arrives)})
		r := httptest.NewRequestWithContext(ctx, "GET", "/v1/jobs", nil)
		r.Host = c.host
		test.Eq(t, c.refused, newHostGuard(c.config).check(r) != nil, test.Sprint(name))
	}
}
