package httpapi

import (
	"cmp"
	"net/http"
	"net/http/pprof"
	"net/url"
	"os"
	profiles "runtime/pprof"
	"slices"
	"strconv"
	"strings"

	"github.com/drover/drover/model"
)

const (
	maxProfileSeconds = 600
	hiddenValue       = "<redacted>"
)

var _ = addRoutes([]route{
	{get, "agent/pprof/:profile?seconds&debug&gc&node_id&server_id", thisAgent, agentWrite, forDebugging(getAgentProfile)},
	{get, "agent/host?node_id&server_id", thisAgent, agentRead, forDebugging(getAgentHost)},
	{get, "/debug/pprof/*profile?seconds&debug&gc", thisAgent, agentWrite, getGoProfile},
})

// forDebugging runs a handler on the agent that the request names. With no ACLs to guard it, that agent must have enable_debug.
func forDebugging(handle handler) handler {
	return func(r *request) (answer any, err error) {
		err = r.onNamedAgent(func() (err error) {
			if r.guard == nil && !r.Agent.EnableDebug {
				return model.Denied.Errorf("Permission denied: without ACLs, this route needs enable_debug")
			}
			answer, err = handle(r)
			return err
		})
		return answer, err
	}
}

// onNamedAgent calls local unless node_id or server_id names another agent, towards which it passes the request on.
func (r *request) onNamedAgent(local func() error) error {
	node, server := r.param("node_id"), r.param("server_id")
	switch {
	case node != "" && server != "":
		return badRequest("Cannot target node and server simultaneously")
	case node != "" && !r.isOwnNode(node):
		return r.serveOnNamedNode()
	case server == "":
		return local()
	case r.Server == nil:
		return r.passToServer()
	case server == "leader":
		return r.onLeader(local)
	}
	member, known := r.Server.Replica().Member(server)
	if !known {
		return badRequest("unknown Nomad server %s", server)
	} else if member.ID() == r.Server.Replica().ID() {
		return local()
	}
	return r.passTo(r.Server.Router().Server(r.ctx(), member.Address()))
}

// getAgentProfile differs from Go's routes in that it records for one second, and takes seconds only for a recording.
func getAgentProfile(r *request) (any, error) {
	query, err := r.profileQuery()
	if err != nil {
		return nil, err
	}
	if r.id() == "profile" || r.id() == "trace" {
		query.Set("seconds", cmp.Or(query.Get("seconds"), "1"))
	} else {
		query.Del("seconds")
	}
	return nil, r.sendProfile(query)
}

func getGoProfile(r *request) (any, error) {
	if !r.Agent.EnableDebug {
		return nil, notFound("/debug/pprof needs enable_debug")
	}
	query, err := r.profileQuery()
	switch {
	case err != nil:
	case r.id() == "":
		pprof.Index(r.w, r.raw)
	case r.id() == "symbol":
		pprof.Symbol(r.w, r.raw)
	default:
		err = r.sendProfile(query)
	}
	return nil, err
}

// profileQuery leaves out zeros, which the api module sends for what is not set.
func (r *request) profileQuery() (url.Values, error) {
	query := url.Values{}
	for name, most := range map[string]int{"seconds": maxProfileSeconds, "debug": 2, "gc": 1} {
		value, err := strconv.Atoi(cmp.Or(r.param(name), "0"))
		if err != nil || value < 0 || value > most {
			return nil, badRequest("Invalid %s %q: expected a number from 0 to %d", name, r.param(name), most)
		} else if value > 0 {
			query.Set(name, strconv.Itoa(value))
		}
	}
	return query, nil
}

func (r *request) sendProfile(query url.Values) error {
	asked := r.raw.Clone(r.ctx())
	asked.URL.RawQuery, asked.Form = query.Encode(), query
	switch name := r.id(); {
	case name == "cmdline":
		r.w.Header().Set("X-Content-Type-Options", "nosniff")
		r.send(http.StatusOK, "text/plain; charset=utf-8", []byte(strings.Join(withoutSecrets(os.Args), "\x00")))
	case name == "profile":
		pprof.Profile(r.w, asked)
	case name == "trace":
		pprof.Trace(r.w, asked)
	case profiles.Lookup(name) != nil:
		pprof.Handler(name).ServeHTTP(r.w, asked)
	default:
		return notFound("Pprof profile not found profile: %s", name)
	}
	return nil
}

// withoutSecrets hides the values of the flags that take a key, a token or a password.
func withoutSecrets(args []string) []string {
	shown := slices.Clone(args)
	for i, arg := range args {
		flag, _, joined := strings.Cut(arg, "=")
		secret := slices.ContainsFunc([]string{"-encrypt", "-token", "-auth"}, func(end string) bool { return strings.HasSuffix(flag, end) })
		switch {
		case !secret || flag[0] != '-' || shown[i] == hiddenValue:
		case joined:
			shown[i] = flag + "=" + hiddenValue
		case i+1 < len(args):
			shown[i+1] = hiddenValue
		}
	}
	return shown
}
