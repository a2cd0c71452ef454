// Package keyring keeps the cluster's root keys, and uses them to sign and verify
// workload identities and to encrypt variables and CSI secrets.
package keyring

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/rpc"
)

// Config holds the settings for root keys and workload identities.
type Config struct {
	// Region is part of each identity's subject.
	Region string
	// Issuer may be empty, which turns OIDC discovery off.
	Issuer string
	// RotateAfter is how long a key is active. With 0, keys are rotated and removed only by hand.
	RotateAfter time.Duration
	// KeepFor is the least time that an inactive key is kept, and GCInterval how
	// often the leader checks whether it is still needed after that.
	KeepFor, GCInterval time.Duration
	// These are the default identities, for jobs that define none. Each may be nil.
	Vault, ConsulTask, ConsulService *api.WorkloadIdentity
	// VaultClaims go into every identity for Vault. They may hold references such as ${job.id}.
	VaultClaims map[string]string
}

// Service has one method per operation. Writes work on the leader only.
type Service struct {
	core   *core.Core
	config Config
	// creating keeps concurrent callers from each generating a first key.
	creating sync.Mutex
	// signers caches the parsed *rsa.PrivateKey of each key ID.
	signers sync.Map
}

// New returns the keyring of a server.
func New(c *core.Core, config Config) *Service { return &Service{core: c, config: config} }

// Lead rotates and removes root keys, and encrypts what an older version stored, until ctx ends.
func (s *Service) Lead(ctx context.Context) {
	core.RunAll(ctx,
		func(ctx context.Context) { s.core.React(ctx, "root keys", s.advanceKeys) },
		func(ctx context.Context) { s.core.React(ctx, "CSI secrets", s.sealOldCSISecrets) })
}

// NodeMethods lets clients have identities signed and verified.
func (s *Service) NodeMethods() []core.NodeMethod {
	return []core.NodeMethod{
		core.Serve(rpc.SignIdentity, s.signIdentity),
		core.Serve(rpc.VerifyIdentity, func(_ context.Context, _ *model.Node, in *rpc.IdentityToken) (*model.WorkloadClaims, error) {
			return s.VerifyIdentity(in.Token)
		}),
	}
}
