package lookup

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/show"
)

// ErrAmbiguous is wrapped by the error for a UUID prefix that matches several objects.
var ErrAmbiguous = errors.New("matched multiple")

// A UUIDKind tells how to find objects of one kind by the start of their UUID.
type UUIDKind[T any] struct {
	Noun     string
	NotFound string // a format for the prefix
	List     func(*api.QueryOptions) ([]T, *api.QueryMeta, error)
	ID       func(T) string
	Table    func(*cli.Call, []T) string
}

// Find returns the only object whose ID starts with prefix.
func (k UUIDKind[T]) Find(c *cli.Call, prefix string) (match T, err error) {
	if len(prefix) < 2 {
		return match, cli.Failf("Identifier must contain at least two characters.")
	}
	lower := strings.ToLower(prefix)
	if strings.Trim(lower, "0123456789abcdef-") != "" {
		return match, cli.Failf(k.NotFound, prefix)
	}
	q := c.Query("")
	q.Prefix = evenDigits(lower)
	matches, _, err := k.List(q)
	if err != nil {
		return match, cli.Failf("Error querying %s: %w", k.Noun, err)
	}
	matches = slices.DeleteFunc(matches, func(m T) bool { return !strings.HasPrefix(k.ID(m), lower) })
	switch len(matches) {
	case 0:
		return match, cli.Failf(k.NotFound, prefix)
	case 1:
		return matches[0], nil
	default:
		return match, cli.Failf("Prefix %w %ss\n\n%s", ErrAmbiguous, k.Noun, k.Table(c, matches))
	}
}

// evenDigits cuts a UUID prefix to an even number of digits, which servers require.
func evenDigits(prefix string) string {
	prefix = strings.TrimRight(prefix, "-")
	if digits := len(prefix) - strings.Count(prefix, "-"); digits%2 == 1 {
		prefix = prefix[:len(prefix)-1]
	}
	return strings.TrimRight(prefix, "-")
}

// Alloc returns the only allocation whose ID starts with prefix.
func Alloc(c *cli.Call, prefix string) (*AllocInfo, error) {
	stub, err := UUIDKind[*api.AllocationListStub]{
		Noun:     "allocation",
		NotFound: "No allocation(s) with prefix or id %q found",
		List:     c.Client.Allocations().List,
		ID:       func(a *api.AllocationListStub) string { return a.ID },
		Table:    show.AllocTable,
	}.Find(c, prefix)
	if err != nil {
		return nil, err
	}
	return readAlloc(c, stub)
}

func readAlloc(c *cli.Call, stub *api.AllocationListStub) (*AllocInfo, error) {
	alloc, err := Get[AllocInfo](c, AllocPath(stub.ID), c.Query(stub.Namespace))
	if err != nil {
		return nil, cli.Failf("Error querying allocation: %w", err)
	}
	return &alloc, nil
}

// Eval returns the only evaluation whose ID starts with prefix.
func Eval(c *cli.Call, prefix string) (*api.Evaluation, error) {
	return UUIDKind[*api.Evaluation]{
		Noun:     "evaluation",
		NotFound: "No evaluation(s) with prefix or id %q found",
		List:     c.Client.Evaluations().List,
		ID:       func(e *api.Evaluation) string { return e.ID },
		Table:    show.EvalTable,
	}.Find(c, prefix)
}

// Node returns the only node whose ID starts with prefix.
func Node(c *cli.Call, prefix string) (*api.Node, error) {
	stub, err := UUIDKind[*api.NodeListStub]{
		Noun:     "node",
		NotFound: "No node(s) with prefix %q found",
		List:     c.Client.Nodes().List,
		ID:       func(n *api.NodeListStub) string { return n.ID },
		Table:    show.NodeTable,
	}.Find(c, prefix)
	if err != nil {
		return nil, err
	}
	node, _, err := c.Client.Nodes().Info(stub.ID, c.Query(""))
	if err != nil {
		return nil, cli.Failf("Error querying node info: %w", err)
	}
	return node, nil
}

// Deployment returns the only deployment whose ID starts with prefix.
func Deployment(c *cli.Call, prefix string) (*api.Deployment, error) {
	return UUIDKind[*api.Deployment]{
		Noun:     "deployment",
		NotFound: "Deployment ID %q matched no deployments",
		List:     c.Client.Deployments().List,
		ID:       func(d *api.Deployment) string { return d.ID },
		Table:    show.DeploymentTable,
	}.Find(c, prefix)
}
