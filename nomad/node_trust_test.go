package nomad_test

import (
	"context"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// A trespass is a call by one node about an allocation of another. It returns whether that got it anything.
type trespass func(n *csiNode, theirs *model.Allocation) (gained bool)

// trespasses must have a row for each method that the leader serves to nodes.
var trespasses = map[string]trespass{
	string(rpc.SignIdentity): func(n *csiNode, theirs *model.Allocation) bool {
		_, err := rpc.SignIdentity.Call(n.ctx, n.invoke, &rpc.IdentityRequest{AllocID: theirs.ID, Task: theirs.TaskGroup().Tasks[0].Name})
		return model.KindOf(err) != model.Denied
	},
	string(rpc.VerifyIdentity): func(n *csiNode, theirs *model.Allocation) bool {
		_, err := rpc.VerifyIdentity.Call(n.ctx, n.invoke, &rpc.IdentityToken{Token: theirs.ID})
		return model.KindOf(err) != model.Denied
	},
	string(rpc.ResolveToken): func(n *csiNode, theirs *model.Allocation) bool {
		forDisk := model.MigrationToken(n.name, model.Hash(n.credentials().Secret), theirs.ID)
		_, err := rpc.ResolveToken.Call(n.ctx, n.invoke, &model.GrantRequest{Secret: forDisk})
		return model.KindOf(err) != model.Denied
	},
	string(rpc.ClaimVolume): func(n *csiNode, theirs *model.Allocation) bool {
		_, err := rpc.ClaimVolume.Call(n.ctx, n.invoke, &rpc.CSIClaimRequest{AllocID: theirs.ID, Name: "data"})
		return model.KindOf(err) != model.Invalid
	},
	string(rpc.UnclaimVolume): func(n *csiNode, theirs *model.Allocation) bool {
		_, err := rpc.UnclaimVolume.Call(n.ctx, n.invoke, &rpc.CSIClaimRequest{AllocID: theirs.ID, Name: "data"})
		return model.KindOf(err) != model.Invalid
	},
	string(rpc.AwaitDetaches): func(n *csiNode, _ *model.Allocation) bool {
		answer, err := rpc.AwaitDetaches.Call(n.ctx, n.invoke, &rpc.CSIDrainRequest{PluginID: csiPlugin, AllocID: n.control.plugin})
		return err != nil || answer.WaitingFor != ""
	},
	string(rpc.ReportVolumeTrouble): func(n *csiNode, theirs *model.Allocation) bool {
		before := n.view().Node(theirs.NodeID)
		_, err := rpc.ReportVolumeTrouble.Call(n.ctx, n.invoke, &rpc.CSITrouble{Message: "trouble"})
		return err != nil || n.view().Node(theirs.NodeID) != before
	},
	// To be kept waiting would tell it that the service exists.
	string(rpc.AwaitWithdrawal): func(n *csiNode, theirs *model.Allocation) bool {
		ctx, cancel := context.WithTimeout(n.ctx, sec)
		defer cancel()
		_, err := rpc.AwaitWithdrawal.Call(ctx, n.invoke, &model.ServiceIDs{AllocID: theirs.ID, IDs: []string{theirService.ID}})
		return err != nil
	},
}

var theirService = model.ServiceInstance{ID: "their-service", Name: "web", Address: "10.0.0.1", Port: 80}

func (n *csiNode) observe(alloc *model.Allocation, seen model.Observation) error {
	n.reports += 10
	seen.Seq, seen.Status = n.reports, api.AllocClientStatusRunning
	return n.service.ReportAllocs(n.ctx, &rpc.StatusReport{NodeCredentials: n.credentials(), Allocs: map[string]model.Observation{alloc.ID: seen}})
}

func offering(instance model.ServiceInstance) model.Observation {
	return model.Observation{Provided: model.Provided{Services: []model.ServiceInstance{instance}}}
}

func TestANodeGetsNothingOfAnothersAllocation(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		theirs := w.a.mount("theirs")
		must.NoError(w.t, w.a.observe(theirs, offering(theirService)))
		own := w.view().Alloc(w.b.plugin)
		// Its own plugin's allocation will do to offer a service under the other's ID.
		must.NoError(w.t, w.b.observe(own, offering(model.ServiceInstance{ID: theirService.ID, Name: theirService.Name, Address: "10.6.6.6"})))
		// A controller has something to wait for only while an allocation stops.
		w.stopJob(theirs)
		must.StrContains(w.t, w.control.awaitDetaches().after(sec), "waiting for")

		claim := model.ClaimKey{AllocID: theirs.ID, Name: "data"}
		before := []any{w.view().Alloc(theirs.ID), w.view().CSIClaim(claim), w.view().ServicesByAlloc(theirs.ID)}
		must.Eq(w.t, theirService.Address, w.view().ServicesByAlloc(theirs.ID)[0].Address)
		for _, method := range w.server.Nodes.Methods() {
			must.MapContainsKey(w.t, trespasses, method, must.Sprint("show here that the method keeps a node to its own"))
			must.False(w.t, trespasses[method](w.b, theirs), must.Sprint(method))
		}
		w.b.reports = 1000
		must.NoError(w.t, w.b.observe(theirs, model.Observation{Released: true}))
		must.Eq(w.t, before, []any{w.view().Alloc(theirs.ID), w.view().CSIClaim(claim), w.view().ServicesByAlloc(theirs.ID)})

		_ = w.b.service.WatchAssignments(w.ctx, w.b.credentials(), func(set *rpc.Assignments) error {
			must.Len(w.t, 1, set.Allocs)
			must.Eq(w.t, own.ID, set.Allocs[0].ID)
			return context.Canceled
		})
	})
}

func TestEveryCallNeedsTheNodesSecret(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		service, posing := w.b.service, rpc.NodeCredentials{NodeID: w.a.name, Secret: "the-secret-of-another"}
		facts := w.view().Node(w.a.name).NodeFacts
		calls := map[string]func() error{
			"RegisterNode": func() error {
				_, err := service.RegisterNode(w.ctx, &rpc.Registration{Secret: posing.Secret, Region: api.GlobalRegion, Facts: facts})
				return err
			},
			"Heartbeat": func() error {
				_, err := service.Heartbeat(w.ctx, posing)
				return err
			},
			"WatchAssignments": func() error {
				return service.WatchAssignments(w.ctx, posing, func(*rpc.Assignments) error { return context.Canceled })
			},
			"ReportAllocs": func() error { return service.ReportAllocs(w.ctx, &rpc.StatusReport{NodeCredentials: posing}) },
			"DrainSelf":    func() error { return service.DrainSelf(w.ctx, &rpc.SelfDrain{NodeCredentials: posing}) },
		}
		for method := range reflect.TypeFor[rpc.NodeService]().Methods() {
			must.True(w.t, method.Name == "Invoke" || calls[method.Name] != nil, must.Sprint("add a call of ", method.Name))
		}
		for _, method := range w.server.Nodes.Methods() {
			calls[method] = func() error {
				_, err := service.Invoke(w.ctx, &rpc.Invocation{NodeCredentials: posing, Method: method, Body: json.RawMessage("{}")})
				return err
			}
		}
		index := w.view().AppliedIndex()
		for name, call := range calls {
			err := call()
			must.Eq(w.t, model.Denied, model.KindOf(err), must.Sprint(name))
			must.ErrorContains(w.t, err, "secret ID")
			must.StrNotContains(w.t, err.Error(), posing.Secret)
		}
		must.Eq(w.t, index, w.view().AppliedIndex(), must.Sprint("a refused call writes nothing to raft"))
	})
}

func TestANodeCannotPoseAsAController(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		w.b.kind = api.CSIPluginTypeController
		for _, w.b.plugin = range []string{w.b.plugin, w.control.plugin, "none"} {
			w.b.announce(true)
			must.SliceEmpty(w.t, w.view().Node(w.b.name).CSI.Plugins)
			must.Len(w.t, 1, w.view().CSIControllers(csiPlugin))
		}
	})
}

func TestAReportWithNullsIsRefused(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		for _, task := range []*api.TaskState{nil, {Events: []*api.TaskEvent{nil}}} {
			err := w.a.observe(w.view().Alloc(w.a.plugin), model.Observation{Tasks: map[string]*api.TaskState{"t": task}})
			must.ErrorContains(w.t, err, `has a null for task "t"`)
		}
	})
}

func TestAPurgedNodeHearsNothingOfItsSuccessor(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		heard, ended := map[string]bool{}, make(chan error, 1)
		go func() {
			ended <- w.a.service.WatchAssignments(w.ctx, w.a.credentials(), func(set *rpc.Assignments) error {
				for _, alloc := range set.Allocs {
					heard[alloc.JobID] = true
				}
				return nil
			})
		}()
		pass(sec)
		facts := w.view().Node(w.a.name).NodeFacts
		_, err := w.server.Core.Apply(&model.PurgeNode{NodeID: w.a.name})
		must.NoError(w.t, err)
		_, err = w.b.service.RegisterNode(w.ctx, &rpc.Registration{Secret: "new", Region: api.GlobalRegion, Facts: facts})
		must.NoError(w.t, err)
		must.NotNil(w.t, w.a.place(service("later", 1).job()))
		must.Eq(w.t, 1, len(ended))
		must.MapNotContainsKey(w.t, heard, "later")
	})
}
