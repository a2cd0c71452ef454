package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A replay does to upstream's tables what upstream does with each entry of its log.
//
// Upstream checks much only as it applies an entry, and one that it rejects stays in the
// log. So each step first looks for a reason to reject, and then changes nothing.
type replay struct {
	*tables
	// keepVersions is upstream's job_tracked_versions.
	keepVersions int
	servers      []Server
	problems     []string
	// modern says that the release is 1.11, which does more with some entries.
	modern bool

	// index and now are those of the entry that is being applied.
	index uint64
	now   time.Time

	// withdrawn has the services that went when their node was taken for down, by its ID.
	withdrawn map[string][]*service

	allocsOf      groups[*allocation]
	evalsOf       groups[*evaluation]
	deploymentsOf groups[*deployment]
}

// groups finds records by their job, and then by their ID.
type groups[R any] map[key]map[string]R

func (g groups[R]) add(job key, id string, row R) {
	if g[job] == nil {
		g[job] = map[string]R{}
	}
	g[job][id] = row
}

// request is what most entries have besides their own fields.
type request struct {
	Namespace                                      string
	Region, AuthToken, IdempotencyToken, Forwarded dropped
}

// A step is an entry that has been read.
type step func(*replay)

// An entryType reads the entries that begin with one byte.
type entryType struct {
	name string
	read func(*decoder, []byte) (step, error)
}

func does[T any](name string, apply func(*replay, *T)) entryType {
	return entryType{name, func(d *decoder, encoded []byte) (step, error) {
		body, err := decode[T](d, encoded)
		return func(r *replay) { apply(r, body) }, err
	}}
}

func ignored(name string) entryType { return does(name, func(*replay, *struct{ partial }) {}) }

const (
	typeClusterID = 32
	// mayBeUnknown is set in the type of an entry that an older server may pass over.
	mayBeUnknown = 0x80
)

var entryTypes = map[byte]entryType{
	0:             does("a node's registration", registerNode),
	1:             does("the purge of a node", purgeNodes),
	2:             does("a node's status", setNodeStatus),
	3:             does("a drain", drainNode),
	4:             does("a job's registration", registerJob),
	5:             does("the stop of a job", stopJob),
	6:             does("evaluations", updateEvals),
	7:             does("the removal of evaluations and allocations", deleteEvals),
	9:             does("a client's report", reportAllocs),
	10:            does("a recount of job summaries", recountSummaries),
	13:            does("a plan", applyPlan),
	14:            does("a deployment's status", updateDeployment),
	15:            does("a promotion", promote),
	16:            does("the health of allocations", setHealth),
	17:            does("the removal of deployments", deleteDeployments),
	18:            does("a job's stability", setStability),
	19:            does("ACL policies", putPolicies),
	20:            does("the removal of ACL policies", deletePolicies),
	21:            does("ACL tokens", putTokens),
	22:            does("the removal of ACL tokens", deleteTokens),
	23:            does("the bootstrap of ACLs", bootstrapACLs),
	24:            does("autopilot's configuration", setAutopilot),
	25:            does("node events", addNodeEvents),
	26:            does("the removal of jobs", stopJobs),
	27:            does("the transitions of allocations", setTransitions),
	28:            does("a node's eligibility", setEligibility),
	29:            does("the end of drains", drainNodes),
	30:            does("the scheduler's configuration", setScheduler),
	31:            does("the removal of nodes", purgeNodes),
	typeClusterID: does("the cluster's ID", setClusterID),
	35:            does("CSI volumes", putCSIVolumes),
	36:            does("the removal of CSI volumes", deleteCSIVolumes),
	37:            does("a CSI claim", claimCSIVolume),
	38:            does("a scaling event", addScalingEvent),
	40:            does("the removal of a CSI plugin", deleteCSIPlugin),
	44:            does("a one-time token", putOneTimeToken),
	45:            does("the use of one-time tokens", deleteOneTimeTokens),
	46:            does("the expiry of one-time tokens", expireOneTimeTokens),
	47:            does("services", putServices),
	48:            does("the removal of a service", deleteService),
	49:            does("the removal of a node's services", deleteServicesOfNode),
	50:            does("a variable", changeVariable),
	51:            does("a root key", putKey),
	52:            does("the removal of a root key", deleteKey),
	53:            does("ACL roles", putRoles),
	54:            does("the removal of ACL roles", deleteRoles),
	55:            does("auth methods", putAuthMethods),
	56:            does("the removal of auth methods", deleteAuthMethods),
	57:            does("binding rules", putBindingRules),
	58:            does("the removal of binding rules", deleteBindingRules),
	59:            does("node pools", putPools),
	60:            does("the removal of node pools", deletePools),
	61:            does("a version's tag", tagVersion),
	62:            does("a root key", putKey),
	64:            does("namespaces", putNamespaces),
	65:            does("the removal of namespaces", deleteNamespaces),
	75:            does("a host volume", putHostVolume),
	76:            does("the removal of a host volume", deleteHostVolume),
	// As with kindVaultAccessor, it is the jobs that are refused.
	11: ignored("Vault tokens"),
	12: ignored("the revocation of Vault tokens"),
	// Such a claim is of a job with a sticky volume, which is refused while it is there.
	77: ignored("the removal of a claim to a host volume"),
}

// run reads a batch of entries on every core, and then applies them in order.
func (r *replay) run(tail []*entry) {
	r.withdrawn = map[string][]*service{}
	r.allocsOf, r.evalsOf, r.deploymentsOf = groups[*allocation]{}, groups[*evaluation]{}, groups[*deployment]{}
	for _, d := range r.deployments.rows {
		r.deploymentsOf.add(d.jobKey(), d.ID, d)
	}
	for _, a := range r.allocs.rows {
		r.allocsOf.add(a.jobKey(), a.ID, a)
	}
	for _, e := range r.evals.rows {
		r.evalsOf.add(e.jobKey(), e.ID, e)
	}
	for _, j := range r.jobs.rows {
		r.noteRelease(j)
	}
	if r.meta.Index == 0 {
		r.begin()
	}
	const batchSize = 1024
	for batch := range slices.Chunk(tail, batchSize) {
		steps, faults := make([]step, len(batch)), make([]error, len(batch))
		inParallel(len(batch), func(d *decoder, i int) { steps[i], faults[i] = batch[i].read(d) })
		for i, e := range batch {
			r.index, r.now, r.meta.Index = e.Index, e.AppendedAt.UTC(), e.Index
			if faults[i] != nil {
				r.problems = append(r.problems, fmt.Sprintf("entry %d of the log%v", e.Index, faults[i]))
			} else {
				steps[i](r)
			}
		}
	}
}

// read has errors that go on from the entry's name.
func (e *entry) read(d *decoder) (step, error) {
	t, body := entryType{}, e.Data
	switch {
	case e.Type == raftNoop, e.Type == raftBarrier:
		return func(*replay) {}, nil
	case e.Type == raftConfiguration:
		t = does("raft's servers", func(r *replay, config *struct{ Servers []Server }) { r.servers = config.Servers })
	case e.Type != raftCommand:
		return nil, fmt.Errorf(": raft's type %d is unknown", e.Type)
	case len(body) == 0:
		return nil, errors.New(": it is empty")
	default:
		if t, body = entryTypes[body[0]&^mayBeUnknown], body[1:]; t.read == nil {
			return nil, fmt.Errorf(": Drover does not know its type %d", e.Data[0])
		}
	}
	if len(body) > maxRecordBytes {
		return nil, fmt.Errorf(", %s: it is larger than %d bytes", t.name, maxRecordBytes)
	}
	apply, err := step(nil), (&scanner{body}).pass(0)
	if err == nil {
		apply, err = t.read(d, body)
	}
	if err != nil {
		return nil, fmt.Errorf(", %s: %w", t.name, err)
	}
	return apply, nil
}

// created is the CreateIndex of a record that takes the place of another, or of none.
func (r *replay) created(earlier uint64) uint64 { return cmp.Or(earlier, r.index) }
