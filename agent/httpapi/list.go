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

// Position is where an item stands in a list. It sorts by its fields in order.
type Position struct {
	Created   uint64
	Namespace string
	ID        string
}

func (p Position) compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Created, q.Created), cmp.Compare(p.Namespace, q.Namespace), cmp.Compare(p.ID, q.ID))
}

// token is the next_token of the page that starts here.
func (p Position) token() string {
	switch {
	case p.Created > 0:
		return fmt.Sprintf("%d.%s", p.Created, p.ID)
	case p.Namespace != "":
		return p.Namespace + "." + p.ID
	}
	return p.ID
}

// parse reads a token of the same form as p's.
func (p Position) parse(token string) (Position, error) {
	if p.Created == 0 && p.Namespace == "" {
		return Position{ID: token}, nil
	}
	first, id, found := strings.Cut(token, ".")
	if found && p.Created == 0 {
		return Position{Namespace: first, ID: id}, nil
	}
	created, err := strconv.ParseUint(first, 10, 64)
	if !found || err != nil {
		return p, BadRequest("Invalid next_token %q: it does not come from this list", token)
	}
	return Position{Created: created, ID: id}, nil
}

// ByCreation is upstream's order for objects with random IDs: by age, or by ID
// under a prefix.
func (r *Request) ByCreation(index uint64, id string) Position {
	if r.Param("prefix") != "" {
		return Position{ID: id}
	}
	return Position{Created: index, ID: id}
}

// Listing says how a kind of object is listed.
type Listing[T any] struct {
	Position func(T) Position
	// Full is what a filter reads, and Stub what the answer shows.
	Full, Stub func(T) any
}

// Page applies prefix, filter, reverse, next_token and per_page.
func (l Listing[T]) Page(r *Request, items []T) (any, error) {
	matches, err := ParseFilter(r.Param("filter"))
	if err != nil {
		return nil, err
	}
	if items, err = l.ordered(r, items); err != nil {
		return nil, err
	}
	// An earlier run of a blocking query may have set it.
	r.Writer.Header().Del(nextTokenHeader)
	page, size := []any{}, int(r.Number("per_page"))
	for _, item := range items {
		if ok, err := matches(func() any { return l.Full(item) }); err != nil {
			return nil, err
		} else if !ok {
			continue
		}
		if size > 0 && len(page) == size {
			r.Writer.Header().Set(nextTokenHeader, l.Position(item).token())
			break
		}
		page = append(page, l.Stub(item))
	}
	return page, nil
}

func (l Listing[T]) ordered(r *Request, items []T) ([]T, error) {
	prefix, direction := r.Param("prefix"), 1
	if r.Flag("reverse") {
		direction = -1
	}
	items = slices.DeleteFunc(items, func(item T) bool { return !strings.HasPrefix(l.Position(item).ID, prefix) })
	if token := r.Param("next_token"); token != "" && len(items) > 0 {
		start, err := l.Position(items[0]).parse(token)
		if err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(items, func(item T) bool { return direction*l.Position(item).compare(start) < 0 })
	}
	slices.SortFunc(items, func(a, b T) int { return direction * l.Position(a).compare(l.Position(b)) })
	return items, nil
}

// A Filter reports whether an object matches. It calls object only if there is an
// expression, since building one can be costly.
type Filter func(object func() any) (bool, error)

// ParseFilter compiles a go-bexpr expression. An empty one matches everything.
func ParseFilter(expression string) (Filter, error) {
	if expression == "" {
		return func(func() any) (bool, error) { return true, nil }, nil
	}
	if len(expression) > maxFilterBytes {
		return nil, BadRequest("failed to read filter expression: it is longer than %d bytes", maxFilterBytes)
	}
	if err := checkFilterCost(expression); err != nil {
		return nil, BadRequest("failed to read filter expression: %v", err)
	}
	evaluator, err := bexpr.CreateEvaluator(expression, bexpr.WithMaxExpressions(maxFilterSteps))
	if err != nil {
		return nil, BadRequest("failed to read filter expression: %v", err)
	}
	return func(object func() any) (bool, error) {
		ok, err := evaluator.Evaluate(object())
		if err != nil {
			return false, BadRequest("failed to apply filter expression: %v", err)
		}
		return ok, nil
	}, nil
}

// Select collects the items that pass.
func Select[T any](items iter.Seq[T], pass func(T) bool) []T {
	var kept []T
	for item := range items {
		if pass(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
