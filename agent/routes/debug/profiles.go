package debug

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

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
)

const (
	maxProfileSeconds = 600
	hiddenValue       = "<redacted>"
)

// forDebugging runs a handler on the agent that the request names. With no ACLs to guard it, that agent must have enable_debug.
func (d Deps) forDebugging(handle httpapi.HandlerFunc) httpapi.HandlerFunc {
	return func(r *httpapi.Request) (answer any, err error) {
		err = r.OnNamedAgent(func() (err error) {
			if !r.EnforcesACLs() && !d.Agent.EnableDebug {
				return model.Denied.Errorf("Permission denied: without ACLs, this route needs enable_debug")
			}
			answer, err = handle(r)
			return err
		})
		return answer, err
	}
}

// getAgentProfile differs from Go's routes in that it records for one second, and takes seconds only for a recording.
func getAgentProfile(r *httpapi.Request) (any, error) {
	query, err := profileQuery(r)
	if err != nil {
		return nil, err
	}
	if r.ID() == "profile" || r.ID() == "trace" {
		query.Set("seconds", cmp.Or(query.Get("seconds"), "1"))
	} else {
		query.Del("seconds")
	}
	return nil, sendProfile(r, query)
}

func (d Deps) getGoProfile(r *httpapi.Request) (any, error) {
	if !d.Agent.EnableDebug {
		return nil, httpapi.NotFound("/debug/pprof needs enable_debug")
	}
	query, err := profileQuery(r)
	switch {
	case err != nil:
	case r.ID() == "":
		pprof.Index(r.Writer, r.Raw)
	case r.ID() == "symbol":
		pprof.Symbol(r.Writer, r.Raw)
	default:
		err = sendProfile(r, query)
	}
	return nil, err
}

// profileQuery leaves out zeros, which the api module sends for what is not set.
func profileQuery(r *httpapi.Request) (url.Values, error) {
	query := url.Values{}
	for name, most := range map[string]int{"seconds": maxProfileSeconds, "debug": 2, "gc": 1} {
		value, err := strconv.Atoi(cmp.Or(r.Param(name), "0"))
		if err != nil || value < 0 || value > most {
			return nil, httpapi.BadRequest("Invalid %s %q: expected a number from 0 to %d", name, r.Param(name), most)
		} else if value > 0 {
			query.Set(name, strconv.Itoa(value))
		}
	}
	return query, nil
}

func sendProfile(r *httpapi.Request, query url.Values) error {
	asked := r.Raw.Clone(r.Context())
	asked.URL.RawQuery, asked.Form = query.Encode(), query
	switch name := r.ID(); {
	case name == "cmdline":
		r.Writer.Header().Set("X-Content-Type-Options", "nosniff")
		r.Send(http.StatusOK, "text/plain; charset=utf-8", []byte(strings.Join(withoutSecrets(os.Args), "\x00")))
	case name == "profile":
		pprof.Profile(r.Writer, asked)
	case name == "trace":
		pprof.Trace(r.Writer, asked)
	case profiles.Lookup(name) != nil:
		pprof.Handler(name).ServeHTTP(r.Writer, asked)
	default:
		return httpapi.NotFound("Pprof profile not found profile: %s", name)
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
