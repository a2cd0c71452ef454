package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// resource holds the routes that share a path. One without routes answers 501.
type resource struct {
	path     string
	segments []string
	routes   []*Route
}

// router lists resources, the most specific first.
type router []*resource

func newRouter(table []Route, missing []string) router {
	var all router
	add := func(path string) *resource {
		i := slices.IndexFunc(all, func(r *resource) bool { return r.path == path })
		if i < 0 {
			i, all = len(all), append(all, &resource{path: path, segments: strings.Split(path[1:], "/")})
		}
		return all[i]
	}
	for i := range table {
		found := add(table[i].Path())
		found.routes = append(found.routes, &table[i])
	}
	for _, pattern := range missing {
		add((&Route{Pattern: pattern}).Path())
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

func (all router) find(r *http.Request) (*Route, []string, error) {
	// Splitting first keeps an escaped slash inside its segment.
	path := strings.Split(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	for i, segment := range path {
		var err error
		if path[i], err = url.PathUnescape(segment); err != nil || strings.ContainsRune(path[i], 0) {
			return nil, nil, BadRequest("invalid path segment %q", segment)
		}
	}
	for _, found := range all {
		values, ok := found.match(path)
		if !ok {
			continue
		}
		if len(found.routes) == 0 {
			return nil, nil, StatusErrorf(http.StatusNotImplemented, "this version of Drover does not have the route %s", found.path)
		}
		for _, route := range found.routes {
			if route.Method.accepts(r.Method) {
				return route, values, nil
			}
		}
		return nil, nil, StatusErrorf(http.StatusMethodNotAllowed, "Invalid method")
	}
	return nil, nil, NotFound("no such route: %s", r.URL.EscapedPath())
}
