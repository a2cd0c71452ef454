package httpapi

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-bexpr"
)

const (
	maxFilterBytes = 16 << 10
	// maxFilterSteps bounds the parser, whose work grows exponentially with nesting.
	maxFilterSteps = 1 << 20

	nextTokenHeader = "X-Nomad-NextToken"
)

// position is where an item stands in a list. It sorts by its fields in order.
type position struct {
	created   uint64
	namespace string
	id        string
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.created, q.created), cmp.Compare(p.namespace, q.namespace), cmp.Compare(p.id, q.id))
}

// token is the next_token of the page that starts here.
func (p position) token() string {
	switch {
	case p.created > 0:
		return fmt.Sprintf("%d.%s", p.created, p.id)
	case p.namespace != "":
		return p.namespace + "." + p.id
	}
	return p.id
}

// parse reads a token of the same form as p's.
func (p position) parse(token string) (position, error) {
	if p.created == 0 && p.namespace == "" {
		return position{id: token}, nil
	}
	first, id, found := strings.Cut(token, ".")
	if found && p.created == 0 {
		return position{namespace: first, id: id}, nil
	}
	created, err := strconv.ParseUint(first, 10, 64)
	if !found || err != nil {
		return p, badRequest("Invalid next_token %q: it does not come from this list", token)
	}
	return position{created: created, id: id}, nil
}

// byCreation is upstream's order for objects with random IDs: by age, or by ID
// under a prefix.
func (r *request) byCreation(index uint64, id string) position {
	if r.param("prefix") != "" {
		return position{id: id}
	}
	return position{created: index, id: id}
}

// listing says how a kind of object is listed.
type listing[T any] struct {
	position func(T) position
	// whole is what a filter reads, and stub what the answer shows.
	whole, stub func(T) any
}

// page applies prefix, filter, reverse, next_token and per_page.
func (l listing[T]) page(r *request, items []T) (any, error) {
	matches, err := parseFilter(r.param("filter"))
	if err != nil {
		return nil, err
	}
	if items, err = l.ordered(r, items); err != nil {
		return nil, err
	}
	// An earlier run of a blocking query may have set it.
	r.w.Header().Del(nextTokenHeader)
	page, size := []any{}, int(r.number("per_page"))
	for _, item := range items {
		if ok, err := matches(func() any { return l.whole(item) }); err != nil {
			return nil, err
		} else if !ok {
			continue
		}
		if size > 0 && len(page) == size {
			r.w.Header().Set(nextTokenHeader, l.position(item).token())
			break
		}
		page = append(page, l.stub(item))
	}
	return page, nil
}

func (l listing[T]) ordered(r *request, items []T) ([]T, error) {
	prefix, direction := r.param("prefix"), 1
	if r.flag("reverse") {
		direction = -1
	}
	items = slices.DeleteFunc(items, func(item T) bool { return !strings.HasPrefix(l.position(item).id, prefix) })
	if token := r.param("next_token"); token != "" && len(items) > 0 {
		start, err := l.position(items[0]).parse(token)
		if err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(items, func(item T) bool { return direction*l.position(item).compare(start) < 0 })
	}
	slices.SortFunc(items, func(a, b T) int { return direction * l.position(a).compare(l.position(b)) })
	return items, nil
}

// A filter builds the object only if it has an expression to apply.
type filter func(object func() any) (bool, error)

func parseFilter(expression string) (filter, error) {
	if expression == "" {
		return func(func() any) (bool, error) { return true, nil }, nil
	}
	if len(expression) > maxFilterBytes {
		return nil, badRequest("failed to read filter expression: it is longer than %d bytes", maxFilterBytes)
	}
	if err := checkFilterCost(expression); err != nil {
		return nil, badRequest("failed to read filter expression: %v", err)
	}
	evaluator, err := bexpr.CreateEvaluator(expression, bexpr.WithMaxExpressions(maxFilterSteps))
	if err != nil {
		return nil, badRequest("failed to read filter expression: %v", err)
	}
	return func(object func() any) (bool, error) {
		ok, err := evaluator.Evaluate(object())
		if err != nil {
			return false, badRequest("failed to apply filter expression: %v", err)
		}
		return ok, nil
	}, nil
}

// keep collects the items that pass.
func keep[T any](items iter.Seq[T], pass func(T) bool) []T {
	var kept []T
	for item := range items {
		if pass(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
