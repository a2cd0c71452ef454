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
	"github.com/drover/drover/nomad/state"
)

// Request is one call of a route.
type Request struct {
	Raw    *http.Request
	Writer http.ResponseWriter
	// PathValues holds the values of the pattern's variables, in order.
	PathValues []string
	Query      url.Values
	// BodyNamespace is the namespace that the decoded body names.
	BodyNamespace string
	Caller        *Caller
	// ResultPermission is what InScope asks of each result. It starts as the route's permission.
	ResultPermission Permission

	handler *handler
	route   *Route
	// guard is nil while ACLs are off.
	guard *guard
	// term is set once this server is confirmed as the leader, and ends when it no longer is.
	term context.Context
	// buffered is the body, once it has been read.
	buffered []byte
	// streaming says that the handler has begun its own response.
	streaming bool
	// socket is set once the connection has become a websocket.
	socket *Socket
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
func (r *Request) parseQuery() (err error) {
	if r.Query, err = url.ParseQuery(r.Raw.URL.RawQuery); err != nil {
		return BadRequest("invalid query string: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Query)) {
		if !r.route.takes(name) {
			return BadRequest("%s %s does not take the query parameter %q", r.Raw.Method, r.route.Path(), name)
		}
		if err := checkParameter(name, r.Param(name)); err != nil {
			return err
		}
	}
	return r.checkRegion(r.Param("region"))
}

func checkParameter(name, value string) error {
	var want string
	var err error
	switch {
	case value == "":
	case strings.ContainsRune(value, 0):
		return BadRequest("Invalid %s %q: it holds a NUL character", name, value)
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
		return BadRequest("Invalid %s %q: expected %s", name, value, want)
	}
	return nil
}

func (r *Request) checkRegion(region string) error {
	if region != "" && region != r.handler.Region {
		return fmt.Errorf("No path to region %q: this cluster is region %q", region, r.handler.Region) //nolint:staticcheck // clients match the text
	}
	return nil
}

// Context ends when the caller has gone, or its token no longer suffices.
func (r *Request) Context() context.Context { return r.Raw.Context() }

// View returns this server's copy of the state. It is for routes that a server answers.
func (r *Request) View() *state.View { return r.handler.Server.Store.View() }

// AllocID is the allocation that a request for an AllocNode route is about.
func (r *Request) AllocID() string { return cmp.Or(r.Param("allocID"), r.ID()) }

// ID is the first variable of the path.
func (r *Request) ID() string { return r.PathValues[0] }

// Param returns a query parameter, or "".
func (r *Request) Param(name string) string { return r.Query.Get(name) }

// Flag reads one of the flagParameters, which is true if it has no value.
func (r *Request) Flag(name string) bool {
	set, _ := strconv.ParseBool(cmp.Or(r.Param(name), "true"))
	return set && r.Query.Has(name)
}

// ParseBool reads a parameter that is not among the flagParameters. Without a value it is false.
func (r *Request) ParseBool(name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(r.Param(name), "false"))
	if err != nil {
		return false, BadRequest("Invalid %s %q: expected true or false", name, r.Param(name))
	}
	return on, nil
}

// Number reads one of the numberParameters, which is 0 if it is absent.
func (r *Request) Number(name string) uint64 {
	n, _ := strconv.ParseUint(r.Param(name), 10, 63)
	return n
}

// Namespace is the one that the query names, or else the body, or else the default.
func (r *Request) Namespace() string {
	return cmp.Or(r.Param("namespace"), r.BodyNamespace, api.DefaultNamespace)
}

// InScope reports whether the request is for this namespace or for all, and the
// caller has ResultPermission in it.
func (r *Request) InScope(namespace string) bool {
	wanted := r.Namespace()
	return (wanted == namespace || wanted == api.AllNamespacesNamespace) && r.Caller.May(r.ResultPermission, namespace)
}

// JobKey is the job that the path names.
func (r *Request) JobKey() model.JobKey { return model.JobKey{Namespace: r.Namespace(), ID: r.ID()} }

// SameID refuses a body that names another object than the path does.
func (r *Request) SameID(what, inBody string) error {
	if inBody != "" && inBody != r.ID() {
		return BadRequest("%s does not match request path: %q is not %q", what, inBody, r.ID())
	}
	return nil
}

// Matches reports whether a parameter is absent or has this value.
func (r *Request) Matches(name, value string) bool {
	wanted := r.Param(name)
	return wanted == "" || wanted == value
}

// RequireID is like SameID, but the body must have the ID. It is for routes on
// which an empty object would otherwise be a valid, harmful request.
func (r *Request) RequireID(what, inBody string) error {
	if inBody == "" {
		return BadRequest("%s must be specified", what)
	}
	return r.SameID(what, inBody)
}
