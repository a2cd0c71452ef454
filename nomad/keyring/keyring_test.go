package keyring

import (
	"bytes"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state/statetest"
	"github.com/drover/drover/rpc"
)

func addTestKey(w *statetest.World, id string) *model.RootKey {
	w.Do(&model.AddRootKey{Key: model.RootKey{ID: id, Secret: bytes.Repeat([]byte(id), secretBytes)}})
	return w.View().RootKey(id)
}

func placeTestAlloc(w *statetest.World) string {
	w.AddNode("n")
	return w.Place(w.Register(statetest.Spec("web", api.JobTypeService, 1)), "n")
}

func TestCiphertextOpensOnlyWhereItWasSealed(t *testing.T) {
	w := statetest.New(t)
	name, items := model.VariableKey{Namespace: "a", Path: "b/c"}, api.VariableItems{"k": "v"}
	sealed, err := seal(addTestKey(w, "1"), name, items)
	must.NoError(t, err)
	opened, err := new(Service).Open(w.View(), &model.Variable{VariableKey: name, Sealed: sealed})
	must.NoError(t, err)
	must.Eq(t, items, opened)
	for _, other := range []model.VariableKey{{Namespace: "x", Path: "b/c"}, {Namespace: "a", Path: "b"}, {Namespace: "ab", Path: "/c"}} {
		_, err := new(Service).Open(w.View(), &model.Variable{VariableKey: other, Sealed: sealed})
		must.ErrorContains(t, err, "authentication failed")
	}
}

func TestWritesThatRaceARotationLoseNothing(t *testing.T) {
	w := statetest.New(t)
	name := model.VariableKey{Namespace: "a", Path: "b"}
	addTestKey(w, "1")
	first := w.Do(&model.PutVariable{VariableKey: name, Sealed: &model.Sealed{KeyID: "1"}})
	addTestKey(w, "2")
	_, err := w.Try(&model.PutVariable{VariableKey: name, Sealed: &model.Sealed{KeyID: "1"}})
	must.ErrorIs(t, err, model.ErrKeyRotated)
	_, err = w.Try(&model.RemoveRootKey{ID: "1", Force: true})
	must.ErrorContains(t, err, "root key in use")

	newer := w.Do(&model.PutVariable{VariableKey: name, Sealed: &model.Sealed{KeyID: "2", Data: []byte("newer")}})
	w.Do(&model.ResealVariables{Variables: []model.Resealed{{VariableKey: name, ModifyIndex: first.Index, Sealed: &model.Sealed{KeyID: "2"}}}})
	must.Eq(t, newer.Variable, w.View().Variable(name))
}

func TestAKeyStaysUntilItsTokensHaveExpired(t *testing.T) {
	w := statetest.New(t)
	addTestKey(w, "1")
	w.Do(&model.UseRootKey{Use: model.KeyUse{KeyID: "1", AllocID: placeTestAlloc(w), Lifetime: time.Hour}})
	w.Now = w.Now.Add(24 * time.Hour)
	addTestKey(w, "2")
	w.Now = w.Now.Add(time.Hour - time.Second)
	_, err := w.Try(&model.RemoveRootKey{ID: "1"})
	must.ErrorContains(t, err, "signed an identity")
	w.Now = w.Now.Add(time.Second)
	w.Do(&model.RemoveRootKey{ID: "1"})
}

func TestANodeGetsTokensOnlyForItsOwnLiveAllocations(t *testing.T) {
	w := statetest.New(t)
	id, s := placeTestAlloc(w), New(core.New(w.Store, nil, nil, nil), Config{})
	w.AddNode("other")
	ask := func(node, alloc string) model.ErrorKind {
		_, err := s.signIdentity(t.Context(), w.View().Node(node), &rpc.IdentityRequest{AllocID: alloc, Task: "t", Name: "undefined"})
		return model.KindOf(err)
	}
	must.Eq(t, model.NotFound, ask("n", id))
	must.Eq(t, model.Denied, ask("other", id))
	must.Eq(t, model.Denied, ask("n", "unknown"))
	w.Report(id, api.AllocClientStatusComplete)
	must.Eq(t, model.Denied, ask("n", id))
}

// The subjects and claim names are those of upstream's tokens for the same job.
func TestClaimsForVaultAndConsul(t *testing.T) {
	spec := statetest.Spec("web/dispatch-1", api.JobTypeBatch, 1)
	spec.ParentID = new("web")
	group := spec.TaskGroups[0]
	group.Services = []*api.Service{{Name: "gs", PortLabel: "http"}, {Name: "own", Provider: "nomad"}, {Name: "gt", TaskName: "t"}}
	group.Tasks[0].Services = []*api.Service{{Name: "ts-${NOMAD_DC}"}}
	group.Tasks[0].Vault = &api.Vault{Role: "reader"}
	alloc := &model.Allocation{ID: "id", Namespace: "ns", JobID: *spec.ID, GroupName: "g", Job: &model.Job{Spec: spec}}
	config := &Config{
		Region: "eu",
		Vault:  &api.WorkloadIdentity{}, ConsulService: &api.WorkloadIdentity{},
		VaultClaims: map[string]string{"who": "${job.id}/${task.name}/${vault.role}/${node.datacenter}/${unknown}"},
	}
	find := func(request rpc.IdentityRequest) (*workloadIdentity, error) {
		return config.findIdentity(alloc, &model.Node{NodeFacts: statetest.Facts("n")}, &request)
	}
	for subject, each := range map[string]struct {
		request rpc.IdentityRequest
		claims  model.WorkloadClaims
	}{
		"eu:ns:web:g:t:vault_default": {
			rpc.IdentityRequest{Task: "t", Name: "vault_default"},
			model.WorkloadClaims{Task: "t", VaultRole: "reader", Extra: map[string]string{"who": "web/t/reader/dc1/${unknown}"}},
		},
		"eu:ns:web:g:gs:consul-service_gs-http": {rpc.IdentityRequest{Service: "gs"}, model.WorkloadClaims{Service: "gs"}},
		"eu:ns:web:g:gt:consul-service_t-gt-":   {rpc.IdentityRequest{Service: "gt"}, model.WorkloadClaims{Service: "gt"}},
		"eu:ns:web:g:ts-${NOMAD_DC}:consul-service_t-ts-${NOMAD_DC}-": {
			rpc.IdentityRequest{Task: "t", Service: "ts-${NOMAD_DC}", ServiceAs: "ts-dc1"}, model.WorkloadClaims{Service: "ts-dc1"},
		},
	} {
		found, err := find(each.request)
		must.NoError(t, err)
		each.claims.Namespace, each.claims.JobID, each.claims.AllocID = "ns", "web", "id"
		must.Eq(t, subject, found.subject)
		must.Eq(t, each.claims, found.claims)
	}
	for request, kind := range map[rpc.IdentityRequest]model.ErrorKind{
		{Task: "t", Name: "consul_default"}:                        model.NotFound,
		{Service: "own"}:                                           model.NotFound,
		{Service: "gs", ServiceAs: "vault"}:                        model.Denied,
		{Task: "t", Service: "ts-${NOMAD_DC}", ServiceAs: "vault"}: model.Denied,
	} {
		_, err := find(request)
		must.Eq(t, kind, model.KindOf(err))
	}
}
