package nomad_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const csiPlugin, csiSecret = "disks", "hunter2"

var csiDisk = model.VolumeKey{Namespace: api.DefaultNamespace, ID: "disk"}

// csiWorld is a real server with nodes that a test plays by hand: "control" runs
// the controller, and "a" and "b" mount one single-node volume.
type csiWorld struct {
	*cluster
	ctx           context.Context
	control, a, b *csiNode

	mutex      sync.Mutex
	attachedTo string
	inFlight   bool
	calls      []string
	// faults has the code with which each kind of call fails.
	faults map[string]string
}

// csiCallTakes is long enough for a server to crash before or after the work, which is in its middle.
const csiCallTakes = 2 * sec

func inCSIWorld(t *testing.T, test func(*csiWorld)) {
	inCluster(t, 0, func(c *cluster) {
		ctx, cancel := context.WithCancel(context.Background())
		w := &csiWorld{cluster: c, ctx: ctx, faults: map[string]string{}}
		w.control, w.a, w.b = w.newNode("control", api.CSIPluginTypeController), w.newNode("a", api.CSIPluginTypeNode), w.newNode("b", api.CSIPluginTypeNode)
		defer func() {
			cancel()
			for _, n := range []*csiNode{w.control, w.a, w.b} {
				n.stop()
			}
			pass(csiCallTakes)
		}()
		pass(sec)
		w.register(0)
		test(w)
	})
}

func (w *csiWorld) register(bytes int64) {
	_, err := w.server.Volumes.RegisterCSIVolume(w.ctx, &api.CSIVolume{
		Namespace: csiDisk.Namespace, ID: csiDisk.ID, PluginID: csiPlugin, ExternalID: "vol-1", Secrets: api.CSISecrets{"key": csiSecret}, RequestedCapacityMin: bytes,
		RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: api.CSIVolumeAccessModeSingleNodeWriter, AttachmentMode: api.CSIVolumeAttachmentModeFilesystem}},
	})
	must.NoError(w.t, err)
}

func (w *csiWorld) fail(kind, code string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.faults[kind] = code
}

// seen returns where the volume is attached, and the calls that did their work.
func (w *csiWorld) seen() (attachedTo string, calls []string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.attachedTo, slices.Compact(slices.Clone(w.calls))
}

// call goes on when its caller has gone, as a real plugin does.
func (w *csiWorld) call(kind, node string) (result rpc.CSIResult) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.inFlight {
		w.calls = append(w.calls, "overlap")
		return rpc.CSIResult{Code: "Aborted"}
	}
	w.inFlight = true
	halfway := func() {
		w.mutex.Unlock()
		time.Sleep(csiCallTakes / 2)
		w.mutex.Lock()
	}
	halfway()
	switch {
	case w.faults[kind] != "":
		result = rpc.CSIResult{Code: w.faults[kind], Message: "no luck with " + csiSecret}
	case kind == "attach" && w.attachedTo != "" && w.attachedTo != node:
		w.t.Errorf("asked to attach to %s while attached to %s", node, w.attachedTo)
	case kind == "attach":
		w.attachedTo = node
	case kind == "detach" && w.attachedTo == node:
		w.attachedTo = ""
	}
	if result.Code == "" {
		w.calls = append(w.calls, kind+" "+node)
	}
	halfway()
	w.inFlight = false
	return result
}

func (w *csiWorld) serve(node string) rpc.Invoker {
	methods := map[string]rpc.Invoker{
		string(rpc.ControllerValidateVolume): rpc.ControllerValidateVolume.Serve(func(context.Context, *rpc.CSIValidateRequest) (*rpc.CSIResult, error) {
			return new(rpc.CSIResult), nil
		}),
		string(rpc.ControllerPublishVolume): rpc.ControllerPublishVolume.Serve(func(_ context.Context, r *rpc.CSIAttachRequest) (*rpc.CSIAttachResponse, error) {
			return &rpc.CSIAttachResponse{CSIResult: w.call("attach", r.ExternalNodeID), PublishContext: map[string]string{"device": r.ExternalNodeID}}, nil
		}),
		string(rpc.ControllerUnpublishVolume): rpc.ControllerUnpublishVolume.Serve(func(_ context.Context, r *rpc.CSIAttachRequest) (*rpc.CSIResult, error) {
			return new(w.call("detach", r.ExternalNodeID)), nil
		}),
		string(rpc.ControllerExpandVolume): rpc.ControllerExpandVolume.Serve(func(_ context.Context, r *rpc.CSIExpandRequest) (*rpc.CSIExpandResponse, error) {
			return &rpc.CSIExpandResponse{CSIResult: w.call("expand", node), CapacityBytes: r.MinBytes, NodeExpansionRequired: true}, nil
		}),
		string(rpc.NodeExpandVolume): rpc.NodeExpandVolume.Serve(func(context.Context, *rpc.CSIExpandRequest) (*rpc.CSIExpandResponse, error) {
			return &rpc.CSIExpandResponse{CSIResult: w.call("expand", node)}, nil
		}),
		string(rpc.NodeDetachVolume): rpc.NodeDetachVolume.Serve(func(context.Context, *rpc.CSINodeDetachRequest) (*rpc.CSIResult, error) {
			return new(w.call("unmount", node)), nil
		}),
	}
	return func(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
		return methods[call.Method](ctx, call)
	}
}

type csiNode struct {
	*csiWorld
	name    string
	kind    api.CSIPluginType
	service rpc.NodeService
	stop    func()
	reports uint64
	// plugin is the allocation that runs its plugin.
	plugin string
}

func (w *csiWorld) newNode(name string, kind api.CSIPluginType) *csiNode {
	n := &csiNode{csiWorld: w, name: name, kind: kind}
	n.start(false)
	job := service("plugin-"+name, 1).job()
	job.TaskGroups[0].Tasks[0].CSIPluginConfig = &api.TaskCSIPluginConfig{ID: csiPlugin, Type: kind}
	n.plugin = n.place(job).ID
	n.announce(true)
	return n
}

func (n *csiNode) credentials() rpc.NodeCredentials {
	return rpc.NodeCredentials{NodeID: n.name, Secret: n.name}
}

func (n *csiNode) start(withPlugin bool) {
	mux := http.NewServeMux()
	mux.Handle(rpc.PathInvokeNode, n.serve(n.name).Handler())
	uplink := rpc.NewUplink([]string{serverAddress}, n.network.Dialer(n.name), mux, hclog.NewNullLogger())
	service := uplink.NodeService()
	n.service = service
	n.announce(withPlugin)

	ctx, cancel := context.WithCancel(n.ctx)
	var loops sync.WaitGroup
	for _, step := range []func(){
		func() { _, _ = service.Heartbeat(ctx, n.credentials()) },
		func() {
			_ = service.WatchAssignments(ctx, n.credentials(), func(*rpc.Assignments) error { return nil })
		},
	} {
		loops.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(sec) {
				step()
			}
		})
	}
	n.stop = sync.OnceFunc(func() {
		cancel()
		loops.Wait()
		uplink.Close()
	})
}

func (n *csiNode) announce(withPlugin bool) {
	facts := model.NodeFacts{
		ID: n.name, Name: n.name, Datacenter: "dc1", Pool: api.NodePoolDefault, Total: model.Capacity{CPU: 1000, MemoryMB: 1000, DiskMB: 1000},
		Drivers: map[string]api.DriverInfo{driverName: {Detected: true, Healthy: true}},
	}
	if withPlugin {
		facts.CSI.Plugins = []model.CSIPluginTask{{
			PluginID: csiPlugin, AllocID: n.plugin, Type: n.kind, Healthy: true, RequiresController: true,
			Controller: &api.CSIControllerInfo{SupportsAttachDetach: true, SupportsExpand: true}, Node: &api.CSINodeInfo{ID: n.name, SupportsExpand: true},
		}}
	}
	_, err := n.service.RegisterNode(n.ctx, &rpc.Registration{Secret: n.name, Region: api.GlobalRegion, Facts: facts})
	must.NoError(n.t, err)
}

func (n *csiNode) invoke(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
	call.NodeCredentials = n.credentials()
	return n.service.Invoke(ctx, call)
}

// run registers a job for this node, and returns its allocation if it got one.
func (n *csiNode) run(name string) *model.Allocation {
	job := service(name, 1).job()
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"data": {Type: "csi", Source: csiDisk.ID, AccessMode: "single-node-writer", AttachmentMode: "file-system"}}
	return n.place(job)
}

func (n *csiNode) place(job *api.Job) *model.Allocation {
	job.Constraints = []*api.Constraint{{LTarget: "${node.unique.name}", Operand: "=", RTarget: n.name}}
	job.TaskGroups[0].Update = &api.UpdateStrategy{MaxParallel: new(0)}
	_, _, err := n.server.Jobs.Register(&api.JobRegisterRequest{Job: job})
	must.NoError(n.t, err)
	pass(sec)
	return n.allocOf(*job.ID)
}

func (w *csiWorld) allocOf(job string) *model.Allocation {
	return append(w.view().AllocsByJob(model.JobKey{Namespace: api.DefaultNamespace, ID: job}), nil)[0]
}

func (w *csiWorld) stopJob(alloc *model.Allocation) {
	_, err := w.server.Jobs.Stop(alloc.JobKey(), api.DeregisterOptions{})
	must.NoError(w.t, err)
	pass(sec)
}

func (n *csiNode) report(alloc *model.Allocation, status string) {
	n.reports++
	seen := model.Observation{Seq: n.reports, Status: status, Released: status == api.AllocClientStatusComplete}
	must.NoError(n.t, n.service.ReportAllocs(n.ctx, &rpc.StatusReport{NodeCredentials: n.credentials(), Allocs: map[string]model.Observation{alloc.ID: seen}}))
	pass(sec / 10)
}

// csiWait is a node's call that waits, repeated as the protocol says.
type csiWait struct {
	mutex      sync.Mutex
	waitingFor string
	over       bool
	err        error
}

func (n *csiNode) await(ask func(context.Context, rpc.CSIWait) (rpc.CSIWait, error)) *csiWait {
	wait, ctx := new(csiWait), n.ctx
	go func() {
		for known := (rpc.CSIWait{}); ctx.Err() == nil; {
			answer, err := ask(ctx, known)
			if err != nil && !slices.Contains([]model.ErrorKind{model.Invalid, model.NotFound, model.Conflict}, model.KindOf(err)) {
				select {
				case <-time.After(sec / 4):
				case <-ctx.Done():
				}
				continue
			}
			wait.mutex.Lock()
			wait.waitingFor, wait.over, wait.err = answer.WaitingFor, answer.WaitingFor == "", err
			wait.mutex.Unlock()
			if known = answer; known.WaitingFor == "" {
				return
			}
		}
	}()
	return wait
}

// after returns "done", the final error, or what is awaited.
func (wait *csiWait) after(d time.Duration) string {
	pass(d)
	wait.mutex.Lock()
	defer wait.mutex.Unlock()
	switch {
	case wait.err != nil:
		return "error: " + wait.err.Error()
	case wait.over:
		return "done"
	}
	return "waiting for " + wait.waitingFor
}

func (n *csiNode) claim(alloc *model.Allocation) *csiWait {
	return n.await(func(ctx context.Context, known rpc.CSIWait) (rpc.CSIWait, error) {
		answer, err := rpc.ClaimVolume.Call(ctx, n.invoke, &rpc.CSIClaimRequest{AllocID: alloc.ID, Name: "data", CSIWait: known})
		if err != nil {
			return rpc.CSIWait{}, err
		}
		if at, _ := n.seen(); answer.Mount != nil && (at != n.name || answer.Mount.PublishContext["device"] != n.name || answer.Mount.Secrets["key"] != csiSecret) {
			err = model.Invalid.Errorf("granted %+v while attached to %q", answer.Mount, at)
		}
		return answer.CSIWait, err
	})
}

func (n *csiNode) unclaim(alloc *model.Allocation) *csiWait {
	return n.await(func(ctx context.Context, known rpc.CSIWait) (rpc.CSIWait, error) {
		answer, err := rpc.UnclaimVolume.Call(ctx, n.invoke, &rpc.CSIClaimRequest{AllocID: alloc.ID, Name: "data", CSIWait: known})
		if err != nil {
			return rpc.CSIWait{}, err
		}
		if at, _ := n.seen(); answer.WaitingFor == "" && at == n.name && !n.view().Alloc(alloc.ID).Lost {
			err = model.Invalid.Errorf("unclaimed while still attached")
		}
		return *answer, err
	})
}

func (n *csiNode) awaitDetaches() *csiWait {
	return n.await(func(ctx context.Context, known rpc.CSIWait) (rpc.CSIWait, error) {
		answer, err := rpc.AwaitDetaches.Call(ctx, n.invoke, &rpc.CSIDrainRequest{PluginID: csiPlugin, AllocID: n.plugin, CSIWait: known})
		if err != nil {
			return rpc.CSIWait{}, err
		}
		return answer.CSIWait, nil
	})
}

// mount runs a job on the node until it has the volume.
func (n *csiNode) mount(name string) *model.Allocation {
	alloc := n.run(name)
	must.Eq(n.t, "done", n.claim(alloc).after(3*sec))
	n.report(alloc, api.AllocClientStatusRunning)
	return alloc
}
