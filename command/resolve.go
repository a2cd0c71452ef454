package command

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// maxJobMatches bounds the listing for an ambiguous job prefix.
const maxJobMatches = 20

// findJob returns the job with that ID, or else the only one with that prefix.
func (c *call) findJob(prefix string) (*jobInfo, error) {
	prefix = strings.TrimSpace(prefix)
	if prefix == "" {
		return nil, failf("The job ID must not be empty.")
	}
	if !c.allNamespaces() {
		job, err := get[jobInfo](c, jobPath(prefix), c.query(""))
		if err == nil && job.id() == prefix {
			return &job, nil
		}
	}
	stub, err := c.matchJob(prefix)
	if err != nil {
		return nil, err
	}
	job, err := get[jobInfo](c, jobPath(stub.ID), c.query(stub.Namespace))
	if err != nil {
		return nil, failf("Error querying job %q: %w", stub.ID, err)
	}
	return &job, nil
}

func (c *call) matchJob(prefix string) (*api.JobListStub, error) {
	q := c.query("")
	q.Prefix = prefix
	if !c.allNamespaces() {
		// Across namespaces an exact match may be on any page.
		q.PerPage = maxJobMatches
	}
	jobs, meta, err := c.client.Jobs().List(q)
	if err != nil {
		return nil, failf("Error querying job prefix %q: %w", prefix, err)
	}
	exact := slices.DeleteFunc(slices.Clone(jobs), func(job *api.JobListStub) bool { return job.ID != prefix })
	switch {
	case len(jobs) == 0:
		return nil, failf("No job(s) with prefix or ID %q found", prefix)
	case len(jobs) == 1:
		return jobs[0], nil
	case len(exact) == 1:
		return exact[0], nil
	}
	table := c.jobTable(jobs[:min(len(jobs), maxJobMatches)])
	if meta.NextToken != "" || len(jobs) > maxJobMatches {
		table += "\n(more jobs match)"
	}
	return nil, failf("Prefix %q matched multiple jobs\n\n%s", prefix, table)
}

// errAmbiguous is in the error for a UUID prefix that matches several objects.
var errAmbiguous = errors.New("matched multiple")

// A uuidKind tells how to find objects of one kind by the start of their UUID.
type uuidKind[T any] struct {
	noun     string
	notFound string // a format for the prefix
	list     func(*api.QueryOptions) ([]T, *api.QueryMeta, error)
	id       func(T) string
	table    func([]T) string
}

// find returns the only object whose ID starts with prefix.
func (k uuidKind[T]) find(c *call, prefix string) (match T, err error) {
	if len(prefix) < 2 {
		return match, failf("Identifier must contain at least two characters.")
	}
	lower := strings.ToLower(prefix)
	if strings.Trim(lower, "0123456789abcdef-") != "" {
		return match, failf(k.notFound, prefix)
	}
	q := c.query("")
	q.Prefix = wholeBytes(lower)
	matches, _, err := k.list(q)
	if err != nil {
		return match, failf("Error querying %s: %w", k.noun, err)
	}
	matches = slices.DeleteFunc(matches, func(m T) bool { return !strings.HasPrefix(k.id(m), lower) })
	switch len(matches) {
	case 0:
		return match, failf(k.notFound, prefix)
	case 1:
		return matches[0], nil
	default:
		return match, failf("Prefix %w %ss\n\n%s", errAmbiguous, k.noun, k.table(matches))
	}
}

// wholeBytes cuts a UUID prefix to an even number of digits, which servers insist on.
func wholeBytes(prefix string) string {
	prefix = strings.TrimRight(prefix, "-")
	if digits := len(prefix) - strings.Count(prefix, "-"); digits%2 == 1 {
		prefix = prefix[:len(prefix)-1]
	}
	return strings.TrimRight(prefix, "-")
}

func (c *call) findAlloc(prefix string) (*allocInfo, error) {
	stub, err := uuidKind[*api.AllocationListStub]{
		noun:     "allocation",
		notFound: "No allocation(s) with prefix or id %q found",
		list:     c.client.Allocations().List,
		id:       func(a *api.AllocationListStub) string { return a.ID },
		table:    c.allocTable,
	}.find(c, prefix)
	if err != nil {
		return nil, err
	}
	return c.readAlloc(stub)
}

func (c *call) readAlloc(stub *api.AllocationListStub) (*allocInfo, error) {
	alloc, err := get[allocInfo](c, allocPath(stub.ID), c.query(stub.Namespace))
	if err != nil {
		return nil, failf("Error querying allocation: %w", err)
	}
	return &alloc, nil
}

func (c *call) findEval(prefix string) (*api.Evaluation, error) {
	return uuidKind[*api.Evaluation]{
		noun:     "evaluation",
		notFound: "No evaluation(s) with prefix or id %q found",
		list:     c.client.Evaluations().List,
		id:       func(e *api.Evaluation) string { return e.ID },
		table:    c.evalTable,
	}.find(c, prefix)
}

func (c *call) findNode(prefix string) (*api.Node, error) {
	stub, err := uuidKind[*api.NodeListStub]{
		noun:     "node",
		notFound: "No node(s) with prefix %q found",
		list:     c.client.Nodes().List,
		id:       func(n *api.NodeListStub) string { return n.ID },
		table:    c.nodeTable,
	}.find(c, prefix)
	if err != nil {
		return nil, err
	}
	node, _, err := c.client.Nodes().Info(stub.ID, c.query(""))
	if err != nil {
		return nil, failf("Error querying node info: %w", err)
	}
	return node, nil
}

// localNodeID returns the ID of the node that the agent itself runs, for -self.
func (c *call) localNodeID() (string, error) {
	self, err := c.client.Agent().Self()
	if err != nil {
		return "", failf("Error querying agent info: %w", err)
	}
	id := self.Stats["client"]["node_id"]
	if id == "" {
		return "", failf("The agent at %s is not a client, so it has no node.", c.client.Address())
	}
	return id, nil
}

// confirm asks a question that only "y" answers with yes. For a plain no it
// returns no error, and prints that what is cancelled.
func (c *call) confirm(question, what string) (bool, error) {
	answer, err := c.ask(question + " [y/N]")
	switch {
	case err != nil:
		return false, err
	case answer == "y":
		return true, nil
	case answer == "" || answer[0] == 'n' || answer[0] == 'N':
		c.println("Cancelling " + what)
		return false, nil
	default:
		c.println("No confirmation detected. For confirmation, an exact 'y' is required.")
		return false, exitWith(1, nil)
	}
}
