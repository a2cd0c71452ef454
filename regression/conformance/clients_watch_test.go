package conformance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// subscribe returns a function that waits for the next event which wanted accepts.
func (u user) subscribe(topic api.Topic) (await func(wanted func(api.Event) bool)) {
	ctx, cancel := context.WithTimeout(u.t.Context(), 2*harness.Patience)
	u.t.Cleanup(cancel)
	// From index 1, nothing is missed while the subscription is set up.
	stream, err := u.EventStream().Stream(ctx, map[api.Topic][]string{topic: {"*"}}, 1, nil)
	must.NoError(u.t, err)
	return func(wanted func(api.Event) bool) {
		u.t.Helper()
		for batch := range stream {
			must.NoError(u.t, batch.Err)
			if slices.ContainsFunc(batch.Events, wanted) {
				return
			}
		}
		u.t.Fatal("the event stream ended")
	}
}

// traefik has what its options watch and allowEmptyServices add. The program
// itself runs in regression/services.
func traefik(u user) {
	await := u.subscribe(api.TopicService)
	u.runWeb()
	await(func(e api.Event) bool { return e.Type == "ServiceRegistration" })
	must.Eq(u.t, "shop", call(u.Services().List(nil)).ok(u)[0].Services[0].ServiceName)
	enabled := &api.QueryOptions{AllowStale: true, Filter: `Tags contains "traefik.enable=true"`}
	must.Len(u.t, 1, call(u.Services().Get("shop", enabled)).ok(u))
	must.SliceEmpty(u.t, call(u.Services().Get("shop", &api.QueryOptions{Filter: `Tags contains "other"`})).ok(u))

	call(u.Jobs().Deregister("web", false, nil)).ok(u)
	await(func(e api.Event) bool { return e.Type == "ServiceDeregistration" })
	must.SliceEmpty(u.t, call(u.Services().Get("shop", enabled)).ok(u))
	job := call(u.Jobs().Info(call(u.Jobs().List(nil)).ok(u)[0].ID, nil)).ok(u)
	must.True(u.t, *job.TaskGroups[0].Count == 1 && job.TaskGroups[0].Scaling != nil)
	must.Eq(u.t, []string{"traefik.enable=true"}, job.TaskGroups[0].Services[0].Tags)
}

func prometheus(u user) {
	u.runWeb()
	get := func(path string) any {
		return u.send(http.MethodGet, path, "", "X-Nomad-Token:", "Authorization: Bearer "+u.site.token)
	}
	query := "?stale=&region=global&namespace=" + u.namespace
	u.until("the service", func() bool { return encode(get("services"+query)) != "[]" })
	u.has(get("services"+query), "0.Services.0.ServiceName", "shop")
	alloc := call(u.Allocations().List(&api.QueryOptions{Params: map[string]string{"resources": "true"}})).ok(u)[0]
	targets := get("service/shop" + query)
	for path, want := range map[string]any{
		"Address": "127.0.0.1", "Port": alloc.AllocatedResources.Shared.Ports[0].Value, "Datacenter": "dc1",
		"Namespace": u.namespace, "NodeID": alloc.NodeID, "ServiceName": "shop", "Tags.0": "traefik.enable=true",
	} {
		u.has(targets, "0."+path, fmt.Sprint(want))
	}
	u.until("the job's metrics", func() bool {
		page := fmt.Sprint(get("metrics?format=prometheus"))
		return strings.Contains(page, "nomad_client_allocs_memory_allocated{") && strings.Contains(page, `namespace="`+u.namespace+`"`)
	})
}

func wander(u user) {
	await := u.subscribe(api.TopicAllocation)
	u.runWeb()
	must.Eq(u.t, 1, call(u.Jobs().List(nil)).ok(u)[0].JobSummary.Summary["app"].Running)
	alloc := call(u.Allocations().Info(call(u.Jobs().Allocations("web", true, nil)).ok(u)[0].ID, nil)).ok(u)
	await(func(e api.Event) bool {
		seen, err := e.Allocation()
		return err == nil && seen != nil && seen.ID == alloc.ID && seen.ClientStatus == api.AllocClientStatusRunning
	})

	ctx, cancel := context.WithTimeout(u.t.Context(), harness.Patience)
	defer cancel()
	frames, failures := u.AllocFS().Logs(alloc, true, "main", "stdout", "end", 1<<20, ctx.Done(), nil)
	select {
	case frame := <-frames:
		must.NotNil(u.t, frame)
		must.Eq(u.t, "hello one\n", string(frame.Data))
	case err := <-failures:
		u.t.Fatal(err)
	case <-ctx.Done():
		u.t.Fatal("no log came")
	}

	var screen strings.Builder
	sizes := make(chan api.TerminalSize, 1)
	sizes <- api.TerminalSize{Height: 24, Width: 80}
	keyboard, keys := io.Pipe()
	defer keys.Close()
	go func() { _, _ = io.WriteString(keys, "test -t 0 && echo on a termi''nal; exit 4\n") }()
	code, err := u.Allocations().Exec(ctx, alloc, "main", true, []string{"/bin/sh"}, keyboard, &screen, io.Discard, sizes, nil)
	must.NoError(u.t, err)
	must.Eq(u.t, 4, code)
	must.StrContains(u.t, screen.String(), "on a terminal")

	u.awaitUsage(alloc)
	must.NoError(u.t, u.Allocations().Restart(alloc, "main", nil))
	u.until("the restart", func() bool { return call(u.Allocations().Info(alloc.ID, nil)).ok(u).TaskStates["main"].Restarts == 1 })
	stopped, err := u.Allocations().Stop(alloc, nil)
	must.NoError(u.t, err)
	u.evaluated(stopped.EvalID)
	must.Eq(u.t, api.AllocDesiredStatusStop, call(u.Allocations().Info(alloc.ID, nil)).ok(u).DesiredStatus)
}

func (u user) awaitUsage(alloc *api.Allocation) {
	u.t.Helper()
	u.until("the task's usage", func() bool {
		usage, err := u.Allocations().Stats(alloc, nil)
		must.NoError(u.t, err)
		task := usage.Tasks["main"]
		return task != nil && task.ResourceUsage.CpuStats != nil && usage.ResourceUsage.MemoryStats.RSS+usage.ResourceUsage.MemoryStats.Usage > 0
	})
}

func autoscaler(u user) {
	job := u.parse("web.hcl", "")
	job.TaskGroups[0].Scaling.Policy = map[string]any{"cooldown": "1m"}
	// A deployment that only this test ends.
	job.TaskGroups[0].Update.HealthCheck = new("manual")
	deployment := u.evaluated(call(u.Jobs().Register(job, nil)).ok(u).EvalID).DeploymentID
	stub := watch(u, u.Scaling().ListPolicies, func(list []*api.ScalingPolicyListStub) bool { return len(list) == 1 })[0]
	policy := call(u.Scaling().GetPolicy(stub.ID, nil)).ok(u)
	must.Eq(u.t, map[string]string{"Namespace": u.namespace, "Job": "web", "Group": "app"}, policy.Target)
	must.Eq(u.t, job.TaskGroups[0].Scaling.Policy, policy.Policy)
	must.True(u.t, *policy.Enabled && *policy.Min == 1 && *policy.Max == 3)

	running := func(count int) api.TaskGroupScaleStatus {
		return watch(u, func(q *api.QueryOptions) (*api.JobScaleStatusResponse, *api.QueryMeta, error) {
			return u.Jobs().ScaleStatus("web", q)
		}, func(s *api.JobScaleStatusResponse) bool { return s.TaskGroups["app"].Running == count }).TaskGroups["app"]
	}
	scale := func() result[*api.JobRegisterResponse] {
		return call(u.Jobs().Scale("web", "app", new(2), "busy", false, map[string]any{"nomad_policy_id": stub.ID}, nil))
	}
	running(1)
	scale().fails(u, "job scaling blocked due to active deployment")
	alloc := call(u.Allocations().Info(call(u.Jobs().Allocations("web", false, nil)).ok(u)[0].ID, nil)).ok(u)
	u.awaitUsage(alloc)
	call(u.Deployments().SetAllocHealth(deployment, []string{alloc.ID}, nil, nil)).ok(u)
	u.deployment(deployment, successful)
	scale().ok(u)
	must.Eq(u.t, "busy", running(2).Events[0].Message)

	// The watch of a policy must wake when its job goes.
	call(u.Jobs().Deregister("web", true, nil)).ok(u)
	watch(u, u.Scaling().ListPolicies, func(list []*api.ScalingPolicyListStub) bool { return len(list) == 0 })
	call(u.Scaling().GetPolicy(stub.ID, nil)).fails(u, "404")
	scaleIn(u)
}

func scaleIn(u user) {
	nodes := call(u.Nodes().List(&api.QueryOptions{Filter: `NodePool == "surplus"`})).ok(u)
	must.Len(u.t, 1, nodes)
	id := nodes[0].ID
	must.Positive(u.t, call(u.Nodes().Info(id, nil)).ok(u).NodeResources.Memory.MemoryMB)
	u.ok(u.Nodes().ToggleEligibility(id, false, nil))
	drain, err := u.Nodes().UpdateDrainOpts(id, &api.DrainOptions{DrainSpec: &api.DrainSpec{Deadline: time.Hour}, Meta: map[string]string{"by": "autoscaler"}}, nil)
	must.NoError(u.t, err)
	ctx, cancel := context.WithTimeout(u.t.Context(), harness.Patience)
	defer cancel()
	for message := range u.Nodes().MonitorDrain(ctx, id, drain.LastIndex, false) {
		must.NotEq(u.t, api.MonitorMsgLevelError, message.Level, must.Sprint(message))
	}
	must.NoError(u.t, ctx.Err())
	u.until("the drain's end", func() bool { return call(u.Nodes().Info(id, nil)).ok(u).LastDrain.Status == api.DrainStatusComplete })
	must.Eq(u.t, "autoscaler", call(u.Nodes().Info(id, nil)).ok(u).LastDrain.Meta["by"])

	u.site.Agent(u.site.values["surplus"]).Kill()
	call(u.Nodes().Purge(id, nil)).ok(u)
	call(u.Nodes().Info(id, nil)).fails(u, "404")
}
