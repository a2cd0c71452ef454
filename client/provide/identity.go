package provide

import (
	"context"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	inheritedIdentities = "inherited-identities"
	// spareTimeout is how long the servers get to sign an identity for which there is a spare.
	spareTimeout = 2 * time.Second
)

// ClaimsOf reads a workload identity without checking its signature. They are empty if it is none.
func ClaimsOf(token string) (claims jwt.Claims) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		return jwt.Claims{}
	}
	return claims
}

// InheritIdentities keeps what upstream signed, for LoginIdentity.
func InheritIdentities(alloc Alloc, identities []handover.Identity) error {
	return alloc.Save(inheritedIdentities, identities)
}

// LoginIdentity gets an identity with which to log in to Vault or Consul. An adopted allocation
// may be without servers for a long time. It then uses the one that upstream signed, while that lasts.
func (n *Node) LoginIdentity(ctx context.Context, alloc Alloc, request *rpc.IdentityRequest) (string, error) {
	var inherited []handover.Identity
	_, _ = alloc.Load(inheritedIdentities, &inherited) // without them, only the servers can help
	spare := slices.IndexFunc(inherited, func(id handover.Identity) bool {
		fits := id.Service == request.ServiceAs && (id.Service != "" || id.Task == request.Task && id.Name == request.Name)
		expiry := ClaimsOf(id.Token).Expiry
		return fits && (expiry == nil || time.Until(expiry.Time()) > spareTimeout)
	})
	if spare >= 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, spareTimeout)
		defer cancel()
	}
	signed, err := rpc.SignIdentity.Call(ctx, n.Servers, request)
	switch kind := model.KindOf(err); {
	case err == nil:
		return signed.Token, nil
	case spare < 0, kind == model.NotFound, kind == model.Invalid, kind == model.Denied:
		return "", err
	}
	return inherited[spare].Token, nil
}
