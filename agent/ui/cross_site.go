package ui

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/drover/drover/agent/config"
)

var errChangeByGet = errors.New("a browser must use PUT for this route, since any link or image can make it send a GET")

// siteGuard refuses what another site's page makes a browser send. Other clients send none of the headers that it reads.
type siteGuard struct {
	origins *http.CrossOriginProtection
	// trusted is the one origin that the operator has opened the API to, if any.
	trusted string
	dev     bool
}

func newSiteGuard(c *config.Config) siteGuard {
	g := siteGuard{origins: http.NewCrossOriginProtection(), dev: c.Dev}
	for name, origin := range c.HTTPAPIResponseHeaders {
		// "*" is no origin: it lets every site read, and none write.
		if strings.EqualFold(name, "Access-Control-Allow-Origin") && g.origins.AddTrustedOrigin(origin) == nil {
			g.trusted = origin
		}
	}
	return g
}

func (g siteGuard) check(r *http.Request) error {
	if r.Method == http.MethodGet && collectsGarbage(r.URL.Path) && fromBrowser(r) {
		return errChangeByGet
	}
	if r.Header.Get("Upgrade") != "" {
		// A websocket opens with a GET, and then runs commands.
		r = r.WithContext(r.Context())
		r.Method = http.MethodPost
	}
	if err := g.origins.Check(r); err != nil {
		return fmt.Errorf("a page of another site may not change the cluster (%w); a proxy must keep the Host header", err)
	}
	// With DNS rebinding, a site points its own name at 127.0.0.1 and so has the agent's origin. Only a dev agent knows all its names.
	if origin := r.Header.Get("Origin"); g.dev && origin != "" && origin != g.trusted && r.Method != http.MethodGet && !isAddressOrLocalhost(r.Host) {
		return fmt.Errorf("a browser may change a dev agent only at localhost or an IP address, not at %q", r.Host)
	}
	return nil
}

// collectsGarbage names the routes that change something on a GET, as they do upstream.
func collectsGarbage(path string) bool {
	return path == "/v1/client/gc" || strings.HasPrefix(path, "/v1/client/allocation/") && strings.HasSuffix(path, "/gc")
}

// fromBrowser needs the User-Agent because, over plain HTTP, the request for an image says nothing of its site.
func fromBrowser(r *http.Request) bool {
	agent := r.UserAgent()
	return r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != "" ||
		strings.HasPrefix(agent, "Mozilla/") && !strings.Contains(agent, "PowerShell/")
}

func isAddressOrLocalhost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || strings.HasSuffix(host, ".localhost")
}
