package ui

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/drover/drover/agent/config"
)

var errChangeByGet = errors.New("a browser must use PUT for this route, since any link or image can make it send a GET")

// siteGuard refuses what another site's page makes a browser send.
type siteGuard struct {
	origins *http.CrossOriginProtection
	hosts   hostGuard
}

func newSiteGuard(c *config.Config) siteGuard {
	g := siteGuard{origins: http.NewCrossOriginProtection(), hosts: newHostGuard(c)}
	for name, origin := range c.HTTPAPIResponseHeaders {
		if strings.EqualFold(name, "Access-Control-Allow-Origin") {
			// This fails for "*", which is no origin: it lets every site read, and none write.
			_ = g.origins.AddTrustedOrigin(origin)
		}
	}
	return g
}

func (g siteGuard) check(r *http.Request) error {
	if err := g.hosts.check(r); err != nil {
		return err
	}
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
