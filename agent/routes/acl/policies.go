package acl

import (
	"crypto/sha256"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// digest is the Hash field, by which clients detect that an object has changed.
func digest[T any](content T) []byte {
	sum := sha256.Sum256([]byte(model.Hash(content)))
	return sum[:]
}

type policyStub struct {
	api.ACLPolicyListStub
	Hash []byte
}

func showPolicyStub(p *model.ACLPolicy) policyStub {
	stub := api.ACLPolicyListStub{Name: p.Name, Description: p.Description, JobACL: p.JobACL}
	hash := digest([]string{model.Hash(stub), p.RulesHash})
	stub.CreateIndex, stub.ModifyIndex = p.CreateIndex, p.ModifyIndex
	return policyStub{stub, hash}
}

func mayReadPolicy(c *httpapi.Caller, name string) bool {
	return c.Management || slices.ContainsFunc(c.Policies, func(p *model.ACLPolicy) bool { return p.Name == name })
}

func listPolicies(r *httpapi.Request, v *state.View) (any, error) {
	show := func(p *model.ACLPolicy) any { return showPolicyStub(p) }
	return httpapi.Listing[*model.ACLPolicy]{
		Position: func(p *model.ACLPolicy) httpapi.Position { return httpapi.Position{ID: p.Name} },
		Full:     show,
		Stub:     show,
	}.Page(r, httpapi.Select(v.ACLPolicies(), func(p *model.ACLPolicy) bool { return mayReadPolicy(r.Caller, p.Name) }))
}

func listOwnPolicies(r *httpapi.Request, v *state.View) (any, error) {
	if !r.EnforcesACLs() || r.Caller.AccessorID == model.Anonymous {
		return nil, model.ErrDenied
	}
	return listPolicies(r, v)
}

func getPolicy(r *httpapi.Request, v *state.View) (any, error) {
	if !mayReadPolicy(r.Caller, r.ID()) {
		return nil, model.ErrDenied
	}
	policy := v.ACLPolicy(r.ID())
	if policy == nil {
		return nil, httpapi.NotFound("ACL policy not found")
	}
	return struct {
		policyStub
		Rules string
	}{showPolicyStub(policy), policy.Rules}, nil
}

func (d Deps) putPolicy(r *httpapi.Request, policy *api.ACLPolicy) (any, error) {
	if policy.Name != r.ID() {
		return nil, httpapi.BadRequest("ACL policy name does not match request path")
	}
	return r.IndexOnly(d.Auth.PutPolicy(*policy))
}

func (d Deps) deletePolicy(r *httpapi.Request) (any, error) {
	return r.IndexOnly(d.Auth.DeletePolicy(r.ID()))
}
