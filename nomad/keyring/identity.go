package keyring

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

const (
	// maxTokenBytes bounds the size of a token that is parsed before it is verified.
	maxTokenBytes = 64 << 10
	// clockSkew is how far a token's signer may be ahead of the server that checks it.
	clockSkew = time.Minute
)

func (s *Service) signIdentity(_ context.Context, node *model.Node, request *rpc.IdentityRequest) (*rpc.SignedIdentity, error) {
	view := s.core.View()
	alloc := view.Alloc(request.AllocID)
	if alloc == nil || alloc.NodeID != node.ID {
		return nil, model.Denied.Errorf("allocation %s is not a live allocation of this node", model.ShortID(request.AllocID))
	}
	err := view.CheckTaskIdentity(alloc.ID, request.Task)
	if request.Service != "" {
		// The node may have to log in to Consul to deregister the service.
		err = view.CheckIdentity(alloc, true)
	}
	if err != nil {
		return nil, err
	}
	identity, err := s.config.findIdentity(alloc, node, request)
	if err != nil {
		return nil, err
	}
	// Vault and Consul go by the name alone. The servers know better, and a service's token stays with the node.
	if request.Service == "" && request.Name != model.DefaultIdentity && view.NameTaken(alloc, identity.claims.JobID) {
		// A client tries again after Denied, but not after this.
		return nil, model.Invalid.Errorf("the allocation's job was purged, and a new job has its name")
	}
	var signed *rpc.SignedIdentity
	err = s.withActiveKey(func(key *model.RootKey) (err error) {
		// Signing comes first, so that the token is never younger than the key's retirement.
		if signed, err = s.sign(key, identity, time.Now()); err != nil {
			return err
		}
		return s.recordUse(model.KeyUse{KeyID: key.ID, AllocID: alloc.ID, Lifetime: cmp.Or(identity.ttl, model.Forever)})
	})
	return signed, err
}

// recordUse keeps a key from being removed while an allocation's tokens depend on
// it. It writes once per allocation and key, not for each renewal.
func (s *Service) recordUse(use model.KeyUse) error {
	view := s.core.View()
	noted, active := view.KeyUse(use.AllocID, use.KeyID), view.ActiveRootKey()
	if noted != nil && noted.Lifetime >= use.Lifetime && active != nil && active.ID == use.KeyID {
		return nil
	}
	_, err := s.core.Apply(&model.UseRootKey{Use: use})
	return err
}

func (s *Service) sign(key *model.RootKey, identity *workloadIdentity, now time.Time) (*rpc.SignedIdentity, error) {
	private, err := s.signer(key)
	if err != nil {
		return nil, err
	}
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: private, KeyID: key.ID}},
		new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return nil, err
	}
	standard := jwt.Claims{
		ID: model.DeriveID(rand.Text()), Issuer: s.config.Issuer, Subject: identity.subject, Audience: identity.audience,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now),
	}
	signed := new(rpc.SignedIdentity)
	if identity.ttl > 0 {
		standard.Expiry = jwt.NewNumericDate(now.Add(identity.ttl))
		signed.Expires = standard.Expiry.Time().UTC()
	}
	signed.Token, err = jwt.Signed(signer).Claims(standard).Claims(identity.claims).Serialize()
	return signed, err
}

func (s *Service) signer(key *model.RootKey) (*rsa.PrivateKey, error) {
	if cached, ok := s.signers.Load(key.ID); ok {
		return cached.(*rsa.PrivateKey), nil
	}
	private, err := x509.ParsePKCS1PrivateKey(key.Signing)
	if err != nil {
		return nil, fmt.Errorf("root key %s: %w", key.ID, err)
	}
	s.signers.Store(key.ID, private)
	return private, nil
}

// VerifyIdentity returns the claims of a token that this cluster signed, that has
// not expired, and whose allocation still has its right. Any audience will do. It works
// on every server, from that server's copy of the state. A bad token is Denied.
func (s *Service) VerifyIdentity(token string) (*model.WorkloadClaims, error) {
	if len(token) > maxTokenBytes {
		return nil, model.Denied.Errorf("the token is too long for a workload identity")
	}
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return nil, model.Denied.Errorf("the token is not a workload identity")
	}
	view := s.core.View()
	key := view.RootKey(parsed.Headers[0].KeyID)
	if key == nil {
		return nil, model.Denied.Errorf("the token was not signed by a key of this cluster")
	}
	private, err := s.signer(key)
	if err != nil {
		return nil, err
	}
	standard, claims, now := new(jwt.Claims), new(model.WorkloadClaims), time.Now()
	switch {
	case parsed.Claims(&private.PublicKey, standard, claims) != nil:
		return nil, model.Denied.Errorf("the token's signature is not valid")
	case standard.Expiry != nil && now.After(standard.Expiry.Time()):
		return nil, model.Denied.Errorf("the token has expired")
	case now.Add(clockSkew).Before(standard.NotBefore.Time()):
		return nil, model.Denied.Errorf("the token is not valid yet")
	}
	if err := view.CheckTaskIdentity(claims.AllocID, claims.Task); err != nil {
		return nil, err
	}
	return claims, nil
}

// PublicKeys returns the public half of each root key.
func (s *Service) PublicKeys(view *state.View) (*jose.JSONWebKeySet, error) {
	set := &jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, key := range view.RootKeys() {
		private, err := s.signer(key)
		if err != nil {
			return nil, err
		}
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: &private.PublicKey, KeyID: key.ID, Algorithm: string(jose.RS256), Use: "sig"})
	}
	return set, nil
}

// Issuer is the iss of this server's tokens, or "".
func (s *Service) Issuer() string { return s.config.Issuer }
