// Package auth manages ACL tokens, policies and roles, and resolves the secret
// of a request to the grant that it stands for.
package auth

import (
	"context"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// Config holds the settings for ACLs.
type Config struct {
	Enabled bool
	// MinTTL and MaxTTL bound the lifetime of a token that expires.
	MinTTL, MaxTTL time.Duration
	// KeepExpired is how long an expired token is still listed.
	KeepExpired time.Duration
	// DataDir is where an operator puts the bootstrap reset file. A dev server has none.
	DataDir string
}

// IdentityVerifier checks workload identities.
type IdentityVerifier interface {
	// VerifyIdentity returns a valid token's claims. An invalid token is model.Denied.
	VerifyIdentity(token string) (*model.WorkloadClaims, error)
}

// Service has one method per operation. Writes work on the leader only.
type Service struct {
	core       *core.Core
	config     Config
	identities IdentityVerifier
}

// New returns the ACL service of a server.
func New(c *core.Core, config Config, identities IdentityVerifier) *Service {
	return &Service{core: c, config: config, identities: identities}
}

// Lead deletes expired tokens until ctx ends.
func (s *Service) Lead(ctx context.Context) {
	s.core.React(ctx, "tokens", func(view *state.View, now time.Time) (time.Time, error) {
		return s.collectTokens(view, now, s.config.KeepExpired)
	})
}

// NodeMethods lets clients resolve the tokens of the requests that they answer.
func (s *Service) NodeMethods() []core.NodeMethod {
	return []core.NodeMethod{
		core.Serve(rpc.ResolveToken, func(ctx context.Context, _ *model.Node, in *model.GrantRequest) (*model.Grant, error) {
			return s.AwaitGrant(ctx, in)
		}),
	}
}
