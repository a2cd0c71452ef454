package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A method is a set of HTTP methods.
type method string

const (
	get method = "GET"
	// put also stands for POST.
	put method = "PUT"
	del method = "DELETE"
)

func (m method) accepts(name string) bool {
	return name == string(m) || m == put && name == http.MethodPost
}

// A handler returns the value to encode, or nil for an empty body.
type handler func(*request) (any, error)

// route is one row of the table.
type route struct {
	method method
	// pattern is the path, after /v1/ unless it starts with a slash. ":name" is
	// one segment and "*name" one or more. "?a&b" adds query parameters to
	// those that every route takes.
	pattern    string
	where      place
	permission permission
	handle     handler
}

func (r *route) path() string {
	path, _, _ := strings.Cut(r.pattern, "?")
	if strings.HasPrefix(path, "/") {
		return path
	}
	return "/v1/" + path
}

func (r *route) parameters() []string {
	if _, query, found := strings.Cut(r.pattern, "?"); found {
		return strings.Split(query, "&")
	}
	return nil
}

// resource is the routes that share a path. It has none if Drover lacks them.
type resource struct {
	path     string
	segments []string
	routes   []*route
}

// router lists resources, the most specific first.
type router []*resource

func newRouter(table []route, missing []string) router {
	var all router
	add := func(path string) *resource {
		i := slices.IndexFunc(all, func(r *resource) bool { return r.path == path })
		if i < 0 {
			i, all = len(all), append(all, &resource{path: path, segments: strings.Split(path[1:], "/")})
		}
		return all[i]
	}
	for i := range table {
		found := add(table[i].path())
		found.routes = append(found.routes, &table[i])
	}
	for _, pattern := range missing {
		add((&route{pattern: pattern}).path())
	}
	slices.SortStableFunc(all, func(a, b *resource) int { return slices.Compare(a.rank(), b.rank()) })
	return all
}

// rank puts more fixed segments first, and then earlier ones.
func (r *resource) rank() []int {
	rank := []int{0}
	for i, segment := range r.segments {
		if !isVariable(segment) {
			rank[0]--
			rank = append(rank, i)
		}
	}
	return rank
}

func isVariable(segment string) bool { return segment[0] == ':' || segment[0] == '*' }

// match returns the values of the variables, in order.
func (r *resource) match(path []string) (values []string, ok bool) {
	for i, segment := range r.segments {
		width := 1
		if segment[0] == '*' {
			width = len(path) - (len(r.segments) - 1 - i)
		}
		if width < 1 || len(path) == 0 {
			return nil, false
		}
		if isVariable(segment) {
			values = append(values, strings.Join(path[:width], "/"))
		} else if segment != path[0] {
			return nil, false
		}
		path = path[width:]
	}
	return values, len(path) == 0
}

func (all router) find(r *http.Request) (*route, []string, error) {
	// Splitting first keeps an escaped slash inside its segment.
	path := strings.Split(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	for i, segment := range path {
		var err error
		if path[i], err = url.PathUnescape(segment); err != nil || strings.ContainsRune(path[i], 0) {
			return nil, nil, badRequest("invalid path segment %q", segment)
		}
	}
	for _, found := range all {
		values, ok := found.match(path)
		if !ok {
			continue
		}
		if len(found.routes) == 0 {
			return nil, nil, statusErrorf(http.StatusNotImplemented, "this version of Drover does not have the route %s", found.path)
		}
		for _, route := range found.routes {
			if route.method.accepts(r.Method) {
				return route, values, nil
			}
		}
		return nil, nil, statusErrorf(http.StatusMethodNotAllowed, "Invalid method")
	}
	return nil, nil, notFound("no such route: %s", r.URL.EscapedPath())
}
