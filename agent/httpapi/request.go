package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// request is one call of a route, with the agent that serves it.
type request struct {
	*Config
	raw   *http.Request
	w     http.ResponseWriter
	route *route
	// path holds the values of the pattern's variables.
	path  []string
	query url.Values
	// buffered is the body, once it has been read.
	buffered []byte
	// bodyNamespace is the namespace that a decoded body names.
	bodyNamespace string
	// streaming says that the handler has begun its own response.
	streaming bool

	grants *grants
	caller *caller
	// guard is nil while ACLs are off.
	guard *guard
	// shows is the permission that a list's results need.
	shows permission
	// socket is set if a websocket had to be opened to get the token.
	socket *execSocket
}

var (
	// commonParameters have a meaning on every route, or are harmless there.
	commonParameters = []string{"region", "namespace", "pretty", "stale", "index", "wait"}
	// listParameters are taken by every GET. A single object has nothing to leave out.
	listParameters = []string{"prefix", "filter", "per_page", "next_token", "reverse"}

	flagParameters = []string{
		"all", "diffs", "follow", "global", "meta", "no_shutdown_delay", "os", "plain", "pretty",
		"purge", "related", "reschedule", "resources", "reverse", "stale", "task_states",
		"include_children", "log_include_location", "log_json", "prune",
	}
	numberParameters = []string{"cas", "diff_version", "eval_priority", "index", "offset", "per_page", "version"}
)

// parseQuery checks every parameter, so that handlers need not.
func (r *request) parseQuery() (err error) {
	if r.query, err = url.ParseQuery(r.raw.URL.RawQuery); err != nil {
		return badRequest("invalid query string: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		if !r.takes(name) {
			return badRequest("%s %s does not take the query parameter %q", r.raw.Method, r.route.path(), name)
		}
		if err := checkParameter(name, r.param(name)); err != nil {
			return err
		}
	}
	return r.checkRegion(r.param("region"))
}

func (r *request) takes(name string) bool {
	return slices.Contains(commonParameters, name) || slices.Contains(r.route.parameters(), name) ||
		r.route.method == get && slices.Contains(listParameters, name)
}

func checkParameter(name, value string) error {
	var want string
	var err error
	switch {
	case value == "":
	case strings.ContainsRune(value, 0):
		return badRequest("Invalid %s %q: it holds a NUL character", name, value)
	case name == "wait":
		name, want = "wait time", "a duration such as 30s"
		_, err = time.ParseDuration(value)
	case slices.Contains(flagParameters, name):
		want = "true or false"
		_, err = strconv.ParseBool(value)
	case slices.Contains(numberParameters, name):
		want = "a number that is not negative"
		_, err = strconv.ParseUint(value, 10, 63)
	}
	if err != nil {
		return badRequest("Invalid %s %q: expected %s", name, value, want)
	}
	return nil
}

func (r *request) checkRegion(region string) error {
	if region != "" && region != r.Agent.Region {
		return fmt.Errorf("No path to region %q: this cluster is region %q", region, r.Agent.Region) //nolint:staticcheck // clients match the text
	}
	return nil
}

func (r *request) ctx() context.Context { return r.raw.Context() }

// id is the first variable of the path.
func (r *request) id() string { return r.path[0] }

func (r *request) param(name string) string { return r.query.Get(name) }

// flag reads one of the flagParameters, which is true if it has no value.
func (r *request) flag(name string) bool {
	set, _ := strconv.ParseBool(cmp.Or(r.param(name), "true"))
	return set && r.query.Has(name)
}

// number reads one of the numberParameters, which is 0 if it is absent.
func (r *request) number(name string) uint64 {
	n, _ := strconv.ParseUint(r.param(name), 10, 63)
	return n
}

func (r *request) namespace() string {
	return cmp.Or(r.param("namespace"), r.bodyNamespace, api.DefaultNamespace)
}

// covers reports whether the request is for this namespace, or for all, and may see into it.
func (r *request) covers(namespace string) bool {
	wanted := r.namespace()
	return (wanted == namespace || wanted == api.AllNamespacesNamespace) && r.caller.may(r.shows, namespace)
}

func (r *request) jobKey() model.JobKey { return model.JobKey{Namespace: r.namespace(), ID: r.id()} }

// sameID refuses a body that names another object than the path does.
func (r *request) sameID(what, inBody string) error {
	if inBody != "" && inBody != r.id() {
		return badRequest("%s does not match request path: %q is not %q", what, inBody, r.id())
	}
	return nil
}

// selects reports whether a parameter is absent or has this value.
func (r *request) selects(name, value string) bool {
	wanted := r.param(name)
	return wanted == "" || wanted == value
}
