package acl

import (
	"encoding/json"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/auth"
	"github.com/drover/drover/nomad/state"
)

var errTokenNotFound = httpapi.NotFound("ACL token not found")

// tokenStub has no secret, so that neither a list nor a filter can reveal one.
type tokenStub struct {
	AccessorID     string
	Name           string
	Type           string
	Policies       []string
	Roles          []*api.ACLTokenRoleLink
	Global         bool
	Hash           []byte
	CreateTime     time.Time
	ExpirationTime *time.Time
	CreateIndex    uint64
	ModifyIndex    uint64
}

type shownToken struct {
	tokenStub
	SecretID      string
	ExpirationTTL string
}

func showTokenStub(v *state.View, token *model.ACLToken) tokenStub {
	stub := tokenStub{AccessorID: token.AccessorID, Name: token.Name, Type: token.Type, Policies: token.Policies, Global: token.Global}
	for _, role := range v.ACLRolesOfToken(token) {
		stub.Roles = append(stub.Roles, &api.ACLTokenRoleLink{ID: role.ID, Name: role.Name})
	}
	stub.Hash = digest(stub)
	stub.CreateTime, stub.CreateIndex, stub.ModifyIndex = token.CreateTime, token.CreateIndex, token.ModifyIndex
	if !token.Expires.IsZero() {
		stub.ExpirationTime = &token.Expires
	}
	return stub
}

func showToken(v *state.View, token *model.ACLToken) *shownToken {
	shown := &shownToken{tokenStub: showTokenStub(v, token), SecretID: token.SecretID}
	if token.TTL != 0 {
		shown.ExpirationTTL = token.TTL.String()
	}
	return shown
}

func respondWithToken(r *httpapi.Request, token *model.ACLToken, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	r.SetIndex(token.ModifyIndex)
	return showToken(r.View(), token), nil
}

func (d Deps) bootstrapACL(r *httpapi.Request, in *api.BootstrapRequest) (any, error) {
	stored, err := d.Auth.Bootstrap(in.BootstrapSecret)
	return respondWithToken(r, stored, err)
}

func listTokens(r *httpapi.Request, v *state.View) (any, error) {
	show := func(token *model.ACLToken) any { return showTokenStub(v, token) }
	return httpapi.Listing[*model.ACLToken]{
		Position: func(token *model.ACLToken) httpapi.Position { return r.ByCreation(token.CreateIndex, token.AccessorID) },
		Full:     show,
		Stub:     show,
	}.Page(r, httpapi.Select(v.ACLTokens(), func(token *model.ACLToken) bool { return token.Global || !r.Flag("global") }))
}

func getOwnToken(r *httpapi.Request, v *state.View) (any, error) {
	switch {
	case !r.EnforcesACLs():
		// Clients recognize this accessor ID as a sign that ACLs are off.
		return &api.ACLToken{AccessorID: "acls-disabled", Name: "ACLs disabled token", Type: model.ClientToken}, nil
	case r.Caller.AccessorID == model.Anonymous:
		return showToken(v, auth.AnonymousToken()), nil
	}
	return oneToken(v, r.Caller.AccessorID)
}

func getToken(r *httpapi.Request, v *state.View) (any, error) {
	if !r.Caller.Management && r.Caller.AccessorID != r.ID() {
		return nil, model.ErrDenied
	}
	return oneToken(v, r.ID())
}

func oneToken(v *state.View, accessorID string) (any, error) {
	token := v.ACLToken(accessorID)
	if token == nil {
		return nil, errTokenNotFound
	}
	return showToken(v, token), nil
}

// tokenFields drops api.ACLToken's decoder, which would let a misspelt expiry pass.
type tokenFields api.ACLToken

type tokenRequest struct {
	tokenFields
	// ExpirationTTL is a duration such as "1h", or nanoseconds.
	ExpirationTTL json.RawMessage
}

func (in *tokenRequest) ttl() (ttl time.Duration, err error) {
	var text string
	switch {
	case in.ExpirationTTL == nil:
	case json.Unmarshal(in.ExpirationTTL, &text) != nil:
		err = json.Unmarshal(in.ExpirationTTL, &ttl)
	case text != "":
		ttl, err = time.ParseDuration(text)
	}
	return ttl, err
}

func (d Deps) putToken(r *httpapi.Request, in *tokenRequest) (any, error) {
	if len(r.PathValues) > 0 && in.AccessorID != r.ID() {
		return nil, httpapi.BadRequest("ACL token accessor does not match request path")
	}
	token := api.ACLToken(in.tokenFields)
	var err error
	if token.ExpirationTTL, err = in.ttl(); err != nil {
		return nil, httpapi.BadRequest("invalid ExpirationTTL: %v", err)
	}
	stored, err := d.Auth.PutToken(&token)
	return respondWithToken(r, stored, err)
}

func (d Deps) deleteToken(r *httpapi.Request) (any, error) {
	return r.IndexOnly(d.Auth.DeleteToken(r.ID()))
}

func (d Deps) issueOneTimeToken(r *httpapi.Request) (any, error) {
	issued, err := d.Auth.IssueOneTimeToken(r.Caller.AccessorID)
	if err != nil {
		return nil, err
	}
	r.SetIndex(issued.ModifyIndex)
	return struct {
		OneTimeToken *api.OneTimeToken
		httpapi.Written
	}{issued, httpapi.Written{Index: issued.ModifyIndex}}, nil
}

func (d Deps) exchangeOneTimeToken(r *httpapi.Request, in *api.OneTimeTokenExchangeRequest) (any, error) {
	token, outcome, err := d.Auth.ExchangeOneTimeToken(in.OneTimeSecretID)
	if err != nil {
		return nil, err
	}
	return struct {
		Token *shownToken
		httpapi.Written
	}{showToken(r.View(), token), r.Wrote(outcome).Written}, nil
}

func (d Deps) disableACLs(r *httpapi.Request) (any, error) { return r.IndexOnly(d.Auth.Disable()) }
