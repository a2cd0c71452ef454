package auth

import (
	"context"
	"crypto/hmac"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
)

// Grant resolves a secret from this server's copy of the state. An invalid secret is model.Denied.
func (s *Service) Grant(secret string) (*model.Grant, error) { return s.grant(s.core.View(), secret) }

// AwaitGrant is like Grant, but waits until the grant's hash differs from
// in.Known, for at most model.MaxGrantWait.
func (s *Service) AwaitGrant(ctx context.Context, in *model.GrantRequest) (*model.Grant, error) {
	bounded, cancel := context.WithTimeout(ctx, model.MaxGrantWait)
	defer cancel()
	for ctx.Err() == nil {
		view := s.core.Watch()
		grant, err := s.grant(view, in.Secret)
		if err != nil || bounded.Err() != nil || in.Known == "" || model.Hash(grant) != in.Known {
			return grant, err
		}
		core.WaitUntil(bounded, view, grant.Expires)
	}
	return nil, context.Cause(ctx)
}

func (s *Service) grant(view *state.View, secret string) (*model.Grant, error) {
	if nodeID, allocID, ok := model.MigrationClaim(secret); ok {
		return migrationGrant(view, secret, nodeID, allocID)
	}
	if model.IsJWT(secret) {
		return s.workloadGrant(view, secret)
	}
	token := AnonymousToken()
	if secret != "" {
		token = view.ACLTokenBySecret(secret)
	}
	if token == nil || token.Expired(time.Now()) {
		return nil, model.ErrDenied
	}
	return &model.Grant{
		AccessorID: token.AccessorID, Management: token.Type == model.ManagementToken,
		Policies: view.ACLPoliciesOfToken(token), Expires: token.Expires,
	}, nil
}

// AnonymousToken is used for a request that has no token.
func AnonymousToken() *model.ACLToken {
	return &model.ACLToken{AccessorID: model.Anonymous, Name: "Anonymous Token", Type: model.ClientToken, Policies: []string{model.Anonymous}}
}

func (s *Service) workloadGrant(view *state.View, secret string) (*model.Grant, error) {
	claims, err := s.identities.VerifyIdentity(secret)
	if model.KindOf(err) == model.Denied {
		return nil, model.Denied.Errorf("%v: %v", model.ErrDenied, err)
	} else if err != nil {
		return nil, err
	}
	// The signature has been checked just now.
	var standard jwt.Claims
	parsed, err := jwt.ParseSigned(secret, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&standard) != nil {
		return nil, model.ErrDenied
	}
	// These are read from this view so that AwaitGrant wakes when they change.
	if view.CheckTaskIdentity(claims.AllocID, claims.Task) != nil || view.RootKey(parsed.Headers[0].KeyID) == nil {
		return nil, model.ErrDenied
	}
	alloc := view.Alloc(claims.AllocID)
	workload := &api.JobACL{Namespace: claims.Namespace, JobID: claims.JobID, Group: alloc.GroupName, Task: claims.Task}
	if view.NameTaken(alloc, claims.JobID) {
		// Its poststop task still cleans up, with what every workload of the namespace may do.
		workload = &api.JobACL{Namespace: claims.Namespace}
	}
	return &model.Grant{Workload: workload, Policies: view.ACLPoliciesOfWorkload(workload), Expires: standard.Expiry.Time().UTC()}, nil
}

// migrationGrant admits the node that runs an allocation's successor, until that is released.
func migrationGrant(view *state.View, secret, nodeID, allocID string) (*model.Grant, error) {
	node := view.Node(nodeID)
	if node == nil || !hmac.Equal([]byte(secret), []byte(model.MigrationToken(nodeID, node.SecretHash, allocID))) {
		return nil, model.ErrDenied
	}
	for _, next := range view.AllocsByNode(nodeID) {
		if allocID == "" || next.Previous != allocID || !*next.TaskGroup().EphemeralDisk.Migrate {
			continue
		}
		if view.NodeOf(next) != nil && (!next.Released() || relaysDisk(view, next)) {
			return &model.Grant{DiskOf: allocID}, nil
		}
	}
	return nil, model.ErrDenied
}

// relaysDisk reports whether an allocation ended before it had its disk, so that
// its node must fetch that for a later successor.
func relaysDisk(view *state.View, alloc *model.Allocation) bool {
	for ; alloc != nil; alloc = view.Alloc(alloc.Next) {
		if !alloc.Released() {
			return true
		}
		for _, task := range alloc.Observed.Tasks {
			if !task.StartedAt.IsZero() {
				return false
			}
		}
	}
	return false
}
