package command

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

// commandPages gives, for each command with a -ui flag, its page without an argument and the kind of its argument.
var commandPages = map[string]struct {
	list string
	kind contexts.Context
}{
	"alloc status":      {"allocations", contexts.Allocs},
	"deployment status": {"jobs", contexts.Deployments},
	"eval list":         {"evaluations", ""},
	"eval status":       {"evaluations", contexts.Evals},
	"job dispatch":      {"jobs", contexts.Jobs},
	"job status":        {"jobs", contexts.Jobs},
	"node status":       {"clients", contexts.Nodes},
	"server members":    {"servers", ""},
	"status":            {"jobs", contexts.All},
	"var get":           {"variables", contexts.Variables},
	"var list":          {"variables", ""},
	"var put":           {"variables", ""},
}

// offerCommandPage follows a command that has succeeded.
func (c *call) offerCommandPage(name string, args []string) {
	pages, has := commandPages[name]
	if !has {
		return
	}
	c.offerPage(func() (string, error) {
		if len(args) == 0 || pages.kind == "" {
			return pages.list, nil
		}
		return c.pageOf(pages.kind, args[0])
	})
}

// offerPage opens a page if -ui is on, or else may print a link to it. Neither affects the exit code.
func (c *call) offerPage(find func() (string, error)) {
	opening := c.flags.isOn("ui")
	if !opening && !c.wantsLinks() {
		return
	}
	address, err := find()
	if err == nil {
		address, err = c.pageURL(address)
	}
	if err == nil {
		c.writeLine(c.Err, "\n==> In the web UI: "+address)
	}
	if err == nil && opening {
		err = openBrowser(address)
	}
	if err != nil && opening {
		c.warnf("Could not open the web UI: %v", err)
	}
}

// wantsLinks costs a request, so scripts are spared it.
func (c *call) wantsLinks() bool {
	if wanted, err := strconv.ParseBool(os.Getenv("NOMAD_CLI_SHOW_HINTS")); err == nil {
		return wanted
	}
	if !isTerminal(c.Out) || !isTerminal(c.Err) {
		return false
	}
	type settings struct{ Enabled, ShowCLIHints bool }
	self, err := get[struct{ Config struct{ UI settings } }](c, "/v1/agent/self", c.query(""))
	return err == nil && self.Config.UI == settings{true, true}
}

func namedPage(kind, name, namespace string) string {
	return kind + "/" + strings.ReplaceAll(url.PathEscape(name), "@", "%40") + "@" + url.PathEscape(cmp.Or(namespace, api.DefaultNamespace))
}

func (c *call) pageOfAnything(prefix string) (string, error) {
	kind, id, err := c.search(prefix)
	if err != nil {
		return "", err
	}
	return c.pageOf(kind, id)
}

func (c *call) pageOf(kind contexts.Context, prefix string) (string, error) {
	switch kind {
	case contexts.All:
		return c.pageOfAnything(prefix)
	case contexts.Jobs:
		job, err := c.findJob(prefix)
		return namedPage("jobs", deref(deref(job).ID), deref(deref(job).Namespace)), err
	case contexts.Deployments:
		d, err := c.findDeployment(prefix)
		return namedPage("jobs", deref(d).JobID, deref(d).Namespace), err
	case contexts.Allocs:
		alloc, err := c.findAlloc(prefix)
		return "allocations/" + deref(alloc).ID, err
	case contexts.Nodes:
		node, err := c.findNode(prefix)
		return "clients/" + deref(node).ID, err
	case contexts.Evals:
		return "evaluations?search=" + url.QueryEscape(prefix), nil
	case contexts.Variables:
		return namedPage("variables/var", prefix, c.config.Namespace), nil
	case contexts.Plugins:
		return "storage/plugins/" + url.PathEscape(prefix), nil
	case contexts.Volumes:
		return namedPage("storage/volumes/csi", prefix, c.config.Namespace), nil
	}
	return "", failf("The web UI has no page for %q, which is among the %s", prefix, kind)
}
