package upstream

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync"
)

// A key is unique among the records of a kind. Most need only its ID.
type key struct {
	Namespace, ID string
	Version       uint64
}

// A record has a key, and can say what it is, as in `node "a"`.
type record[T any] interface {
	*T
	key() key
	describe() string
}

// A table holds the records of one kind. One that could not be read in full is kept
// with its fault, which is a problem only if the log does not replace or delete it.
type table[T any, R record[T]] struct {
	rows map[key]R
	// numbered has the keys with a Version other than 0, by the same key without.
	numbered map[key][]uint64
	faults   map[key]error
}

func (t *table[T, R]) get(id string) R { return t.rows[key{ID: id}] }

func (t *table[T, R]) in(namespace, id string) R { return t.rows[key{Namespace: namespace, ID: id}] }

func (t *table[T, R]) put(row R) {
	k := row.key()
	if family := (key{Namespace: k.Namespace, ID: k.ID}); k.Version != 0 && t.rows[k] == nil {
		t.numbered[family] = append(t.numbered[family], k.Version)
	}
	t.rows[k] = row
	delete(t.faults, k)
}

// remove takes nil for a record that is not there.
func (t *table[T, R]) remove(row R) {
	if row == nil {
		return
	}
	k := row.key()
	if family := (key{Namespace: k.Namespace, ID: k.ID}); k.Version != 0 {
		t.numbered[family] = slices.DeleteFunc(t.numbered[family], func(version uint64) bool { return version == k.Version })
	}
	delete(t.rows, k)
	delete(t.faults, k)
}

func (t *table[T, R]) removeAll(ids []string) {
	for _, id := range ids {
		t.remove(t.get(id))
	}
}

func (t *table[T, R]) hasAll(ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool { return t.get(id) == nil })
}

func (t *table[T, R]) any(condition func(R) bool) bool {
	for _, row := range t.rows {
		if condition(row) {
			return true
		}
	}
	return false
}

// newestFirst returns every version of a record.
func (t *table[T, R]) newestFirst(family key) (rows []R) {
	slices.Sort(t.numbered[family])
	for _, version := range slices.Backward(t.numbered[family]) {
		rows = append(rows, t.rows[key{family.Namespace, family.ID, version}])
	}
	if first := t.rows[family]; first != nil {
		rows = append(rows, first)
	}
	return rows
}

func (t *table[T, R]) removeIf(condition func(R) bool) {
	for _, row := range t.rows {
		if condition(row) {
			t.remove(row)
		}
	}
}

// load decodes on every core.
func (t *table[T, R]) load(records []raw) {
	rows, faults := make([]R, len(records)), make([]error, len(records))
	inParallel(len(records), func(d *decoder, i int) { rows[i], faults[i] = decode[T](d, records[i]) })
	t.rows, t.numbered, t.faults = make(map[key]R, len(rows)), map[key][]uint64{}, map[key]error{}
	for i, row := range rows {
		if t.put(row); faults[i] != nil {
			t.faults[row.key()] = faults[i]
		}
	}
}

// inParallel calls do for each number below count. A short list is not worth a second goroutine.
func inParallel(count int, do func(d *decoder, i int)) {
	const leastEach = 16
	workers := min(runtime.GOMAXPROCS(0), count/leastEach+1)
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			d := new(decoder)
			for i := first; i < count; i += workers {
				do(d, i)
			}
		})
	}
	running.Wait()
}

// sorted yields the records in the order of their keys.
func (t *table[T, R]) sorted() iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, k := range slices.SortedFunc(maps.Keys(t.rows), key.compare) {
			if !yield(t.rows[k]) {
				return
			}
		}
	}
}

// each yields the records that could be read, and refuses the others.
func (t *table[T, R]) each(c *converter) iter.Seq[R] {
	return func(yield func(R) bool) {
		for row := range t.sorted() {
			if fault := t.faults[row.key()]; fault != nil {
				c.refuse(row.describe(), fault)
			} else if !yield(row) {
				return
			}
		}
	}
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.ID, other.ID), cmp.Compare(k.Version, other.Version))
}

// tables is upstream's state, as it stores it. The time table and the sizes
// of variables only serve upstream's own workings, and are left out.
type tables struct {
	// meta has the index of the last entry that was applied.
	meta    Meta
	unknown []string

	indexes    table[tableIndex, *tableIndex]
	cluster    table[clusterID, *clusterID]
	scheduler  table[schedulerConfig, *schedulerConfig]
	namespaces table[namespace, *namespace]
	pools      table[pool, *pool]

	policies     table[policy, *policy]
	roles        table[role, *role]
	tokens       table[aclToken, *aclToken]
	authMethods  table[authMethod, *authMethod]
	bindingRules table[bindingRule, *bindingRule]
	keys         table[rootKey, *rootKey]
	variables    table[variable, *variable]

	nodes       table[node, *node]
	hostVolumes table[hostVolume, *hostVolume]
	csiPlugins  table[csiPlugin, *csiPlugin]
	csiVolumes  table[csiVolume, *csiVolume]

	jobs            table[job, *job]
	versions        table[jobVersion, *jobVersion]
	sources         table[source, *source]
	scalingPolicies table[scalingPolicy, *scalingPolicy]
	scalingEvents   table[scalingEvents, *scalingEvents]
	launches        table[launch, *launch]
	summaries       table[summary, *summary]
	evals           table[evaluation, *evaluation]
	deployments     table[deployment, *deployment]
	allocs          table[allocation, *allocation]
	services        table[service, *service]

	// No snapshot has these, so they are known only from the log.
	autopilot     []*autopilotWrite
	oneTimeTokens table[oneTimeToken, *oneTimeToken]
}

func (b *base) load() *tables {
	t, records := &tables{meta: b.Meta}, b.records
	for _, kind := range slices.Sorted(maps.Keys(records)) {
		if _, known := kindNames[kind]; !known {
			t.unknown = append(t.unknown, fmt.Sprintf("records of type %d: there are %d, and Drover does not know that type", byte(kind), len(records[kind])))
		}
	}
	t.indexes.load(records[kindIndex])
	t.cluster.load(records[kindCluster])
	t.scheduler.load(records[kindScheduler])
	t.namespaces.load(records[kindNamespace])
	t.pools.load(records[kindPool])
	t.policies.load(records[kindPolicy])
	t.roles.load(records[kindRole])
	t.tokens.load(records[kindToken])
	t.authMethods.load(records[kindAuthMethod])
	t.bindingRules.load(records[kindBindingRule])
	// If a key is there in both forms, the one that holds its secret wins.
	t.keys.load(slices.Concat(records[kindKeyDescription], records[kindKey]))
	t.variables.load(records[kindVariable])
	t.nodes.load(records[kindNode])
	t.hostVolumes.load(records[kindHostVolume])
	t.csiPlugins.load(records[kindCSIPlugin])
	t.csiVolumes.load(records[kindCSIVolume])
	t.jobs.load(records[kindJob])
	t.versions.load(records[kindVersion])
	t.sources.load(records[kindSource])
	t.scalingPolicies.load(records[kindScalingPolicy])
	t.scalingEvents.load(records[kindScalingEvents])
	t.launches.load(records[kindLaunch])
	t.summaries.load(records[kindSummary])
	t.evals.load(records[kindEval])
	t.deployments.load(records[kindDeployment])
	t.allocs.load(records[kindAlloc])
	t.services.load(records[kindService])
	t.oneTimeTokens.load(nil)
	return t
}
