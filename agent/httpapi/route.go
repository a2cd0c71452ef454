package httpapi

import (
	"net/http"
	"slices"
	"strings"
)

// A Method is a set of HTTP methods.
type Method string

// The methods that routes have.
const (
	MethodGet Method = "GET"
	// MethodPut also stands for POST.
	MethodPut    Method = "PUT"
	MethodDelete Method = "DELETE"
)

func (m Method) accepts(name string) bool {
	return name == string(m) || m == MethodPut && name == http.MethodPost
}

// A HandlerFunc returns the value to encode, or nil for an empty body.
type HandlerFunc func(*Request) (any, error)

// Route is one row of the route table.
type Route struct {
	Method Method
	// Pattern is the path, after /v1/ unless it starts with a slash. ":name" is
	// one segment and "*name" one or more. "?a&b" adds query parameters to
	// those that every route takes.
	Pattern    string
	Target     Target
	Permission Permission
	Handle     HandlerFunc
}

// Get makes a route for GET.
func Get(pattern string, target Target, permission Permission, handle HandlerFunc) Route {
	return Route{MethodGet, pattern, target, permission, handle}
}

// Put makes a route for PUT and POST.
func Put(pattern string, target Target, permission Permission, handle HandlerFunc) Route {
	return Route{MethodPut, pattern, target, permission, handle}
}

// Delete makes a route for DELETE.
func Delete(pattern string, target Target, permission Permission, handle HandlerFunc) Route {
	return Route{MethodDelete, pattern, target, permission, handle}
}

// Path is the whole path of the pattern, without its parameters.
func (r *Route) Path() string {
	path, _, _ := strings.Cut(r.Pattern, "?")
	if strings.HasPrefix(path, "/") {
		return path
	}
	return "/v1/" + path
}

// Parameters are the query parameters that the pattern names.
func (r *Route) Parameters() []string {
	if _, query, found := strings.Cut(r.Pattern, "?"); found {
		return strings.Split(query, "&")
	}
	return nil
}

func (r *Route) takes(parameter string) bool {
	return slices.Contains(commonParameters, parameter) || slices.Contains(r.Parameters(), parameter) ||
		r.Method == MethodGet && slices.Contains(listParameters, parameter)
}
