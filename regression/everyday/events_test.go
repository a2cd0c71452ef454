package everyday

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

type eventReader struct {
	t       *testing.T
	batches <-chan *api.Events
	unread  []api.Event
}

func subscribe(t *testing.T, a *harness.Agent, namespace string, index uint64, topic api.Topic, keys ...string) *eventReader {
	t.Helper()
	batches, err := a.API().EventStream().Stream(t.Context(), map[api.Topic][]string{topic: keys}, index, &api.QueryOptions{Namespace: namespace})
	must.NoError(t, err)
	return &eventReader{t: t, batches: batches}
}

func (r *eventReader) batch() *api.Events {
	r.t.Helper()
	select {
	case batch := <-r.batches:
		return batch
	case <-time.After(harness.Patience):
		r.t.Fatalf("no event came for %s", harness.Patience)
		return nil
	}
}

func (r *eventReader) next() (event api.Event) {
	r.t.Helper()
	if len(r.unread) == 0 {
		batch := r.batch()
		must.NoError(r.t, batch.Err)
		r.unread = batch.Events
	}
	event, r.unread = r.unread[0], r.unread[1:]
	return event
}

// awaitPayload skips to the first event of the type whose payload fits, and returns that.
func awaitPayload[T any](r *eventReader, eventType string, decode func(*api.Event) (*T, error), fits func(*T) bool) *T {
	r.t.Helper()
	for {
		event := r.next()
		payload, err := decode(&event)
		must.NoError(r.t, err)
		if event.Type == eventType && payload != nil && fits(payload) {
			return payload
		}
	}
}

func TestEventStreamFollowsAJob(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1})
	client := c.Clients()[0]
	follow := func(topic api.Topic) *eventReader { return subscribe(t, client, "default", 0, topic, "web") }
	jobs, evals, deployments, allocs := follow(api.TopicJob), follow(api.TopicEvaluation), follow(api.TopicDeployment), follow(api.TopicAllocation)
	nodes := subscribe(t, c.Server(), "default", 0, api.TopicNode)

	probeJob{Probe: probeNamed("other")}.start(c, 1)
	c.Submit(harness.OneTask("web", "service", `update { min_healthy_time = "1ms" }`, c.Probe(probeNamed("web"))))
	web := c.AwaitEvent("web", harness.Started)

	registered := jobs.next()
	must.Eq(t, "JobRegistered web", registered.Type+" "+registered.Key)
	awaitPayload(jobs, "PlanResult", (*api.Event).Job, func(j *api.Job) bool { return *j.Status == "running" })
	awaitPayload(evals, "EvaluationUpdated", (*api.Event).Evaluation, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusComplete })
	deployment := awaitPayload(deployments, "PlanResult", (*api.Event).Deployment, func(*api.Deployment) bool { return true })
	placed := allocs.next()
	must.Eq(t, "PlanResult "+web.Alloc, placed.Type+" "+placed.Key)
	must.Eq(t, []string{"web", deployment.ID}, placed.FilterKeys)
	alloc := awaitPayload(allocs, "AllocationUpdated", (*api.Event).Allocation, func(a *api.Allocation) bool { return a.ClientStatus == "running" })
	must.Nil(t, alloc.Job)

	c.MustRun("job", "stop", "-detach", "-purge", "web")
	for deleted := false; !deleted; {
		event := jobs.next()
		job, gone, err := event.DeregisteredJob()
		must.NoError(t, err)
		must.Eq(t, "web", *job.ID)
		deleted = gone && event.Type == "JobDeregistered"
	}
	c.MustRun("node", "drain", "-enable", "-detach", readyNodeID(client))
	must.Eq(t, client.Name, awaitPayload(nodes, "NodeDrain", (*api.Event).Node, func(n *api.Node) bool { return n.Drain }).Name)
}

func TestEventStreamReplaysAndKeepsToItsNamespace(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1})
	c.MustRun("namespace", "apply", "prod")
	c.Submit(probeJob{Probe: probeNamed("first")}.text(c))
	c.Submit(probeJob{Probe: probeNamed("second"), job: `namespace = "prod"`}.text(c))
	c.Submit(probeJob{Probe: probeNamed("third")}.text(c))
	c.MustRun("node", "pool", "apply", c.File("pool.hcl", "node_pool \"gpu\" {\nnode_identity_ttl = \"1h\"\n}"))

	all := subscribe(t, c.Server(), "*", 1, api.TopicJob)
	must.Eq(t, "first", all.next().Key)
	second := all.next()
	must.Eq(t, "second", second.Key)
	must.Eq(t, "second", subscribe(t, c.Server(), "prod", 1, api.TopicJob).next().Key)
	must.Eq(t, "third", subscribe(t, c.Server(), "default", second.Index, api.TopicJob).next().Key)
	pools := subscribe(t, c.Server(), "prod", 1, api.TopicAll, "gpu")
	must.Eq(t, time.Hour, awaitPayload(pools, "NodePoolUpserted", (*api.Event).NodePool, func(*api.NodePool) bool { return true }).NodeIdentityTTL)
}

func TestEveryServerStreamsTheSameEvents(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3})
	var readers []*eventReader
	for _, server := range c.Servers() {
		readers = append(readers, subscribe(t, server, "default", 0, api.TopicJob))
	}
	c.Submit(probeJob{Probe: probeNamed("web")}.text(c))
	first := readers[0].next()
	must.Eq(t, "web", first.Key)
	for _, reader := range readers[1:] {
		must.Eq(t, first, reader.next())
	}
}

func TestEventStreamEndsWithAnErrorOnRestore(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1})
	if !onDrover(c) {
		t.Skip("upstream's stream may stay open and silent for over a minute")
	}
	saving, err := c.API().Operator().Snapshot(nil)
	must.NoError(t, err)
	defer saving.Close()
	snapshot, err := io.ReadAll(saving)
	must.NoError(t, err)

	pools := subscribe(t, c.Server(), "*", 0, api.TopicNodePool, "gpu")
	c.MustRun("node", "pool", "apply", c.File("pool.hcl", `node_pool "gpu" {}`))
	must.Eq(t, "gpu", pools.next().Key)
	_, err = c.API().Operator().SnapshotRestore(bytes.NewReader(snapshot), nil)
	must.NoError(t, err)
	must.Error(t, pools.batch().Err)
}

func TestEventStreamCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, ServerConfig: "server { enable_event_broker = false }"})
	if !onDrover(c) {
		t.Skip("upstream accepts the request, and then sends no events")
	}
	_, err := c.API().EventStream().Stream(t.Context(), nil, 0, nil)
	must.ErrorContains(t, err, "enable_event_broker")
}
