// Package webui finds the web UI's page for an object, and prints its address or opens
// it in a browser.
package webui

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

// OfferFor returns a command's OfferPage hook. It offers the page of the first
// argument, which is an object of that kind, or else the list page. With no
// kind it always offers the list.
func OfferFor(list string, kind contexts.Context) func(*cli.Call, []string) {
	return func(c *cli.Call, args []string) {
		Offer(c, func() (string, error) {
			if len(args) == 0 || kind == "" {
				return list, nil
			}
			return pageOf(c, kind, args[0])
		})
	}
}

// Offer opens a page if -ui is on, or else may print a link to it. Neither affects the exit code.
func Offer(c *cli.Call, find func() (string, error)) {
	opening := c.Flags.IsOn("ui")
	if !opening && !wantsLinks(c) {
		return
	}
	address, err := find()
	if err == nil {
		address, err = URL(c, address)
	}
	if err == nil {
		c.WriteLine(c.Err, "\n==> In the web UI: "+address)
	}
	if err == nil && opening {
		err = OpenBrowser(address)
	}
	if err != nil && opening {
		c.Warnf("Could not open the web UI: %v", err)
	}
}

// wantsLinks reports whether to print a link without -ui. Asking the agent costs a
// request, so that is done only on a terminal.
func wantsLinks(c *cli.Call) bool {
	if wanted, err := strconv.ParseBool(os.Getenv("NOMAD_CLI_SHOW_HINTS")); err == nil {
		return wanted
	}
	if !cli.IsTerminal(c.Out) || !cli.IsTerminal(c.Err) {
		return false
	}
	type settings struct{ Enabled, ShowCLIHints bool }
	self, err := lookup.Get[struct{ Config struct{ UI settings } }](c, "/v1/agent/self", c.Query(""))
	return err == nil && self.Config.UI == settings{true, true}
}

// NamespacedPage is the page of an object that lives in a namespace.
func NamespacedPage(kind, name, namespace string) string {
	return kind + "/" + strings.ReplaceAll(url.PathEscape(name), "@", "%40") + "@" + url.PathEscape(cmp.Or(namespace, api.DefaultNamespace))
}

// PageOfAny is the page of the object, of any kind, that has the ID or prefix.
func PageOfAny(c *cli.Call, prefix string) (string, error) {
	kind, id, err := lookup.Any(c, prefix)
	if err != nil {
		return "", err
	}
	return pageOf(c, kind, id)
}

func pageOf(c *cli.Call, kind contexts.Context, prefix string) (string, error) {
	switch kind {
	case contexts.All:
		return PageOfAny(c, prefix)
	case contexts.Jobs:
		job, err := lookup.Job(c, prefix)
		return NamespacedPage("jobs", ptr.Deref(ptr.Deref(job).ID), ptr.Deref(ptr.Deref(job).Namespace)), err
	case contexts.Deployments:
		d, err := lookup.Deployment(c, prefix)
		return NamespacedPage("jobs", ptr.Deref(d).JobID, ptr.Deref(d).Namespace), err
	case contexts.Allocs:
		alloc, err := lookup.Alloc(c, prefix)
		return "allocations/" + ptr.Deref(alloc).ID, err
	case contexts.Nodes:
		node, err := lookup.Node(c, prefix)
		return "clients/" + ptr.Deref(node).ID, err
	case contexts.Evals:
		return "evaluations?search=" + url.QueryEscape(prefix), nil
	case contexts.Variables:
		return NamespacedPage("variables/var", prefix, c.Config.Namespace), nil
	case contexts.Plugins:
		return "storage/plugins/" + url.PathEscape(prefix), nil
	case contexts.Volumes:
		return NamespacedPage("storage/volumes/csi", prefix, c.Config.Namespace), nil
	}
	return "", cli.Failf("The web UI has no page for %q, which is among the %s", prefix, kind)
}
