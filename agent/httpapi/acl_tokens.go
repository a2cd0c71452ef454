package httpapi

import (
	"encoding/json"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/auth"
	"github.com/drover/drover/nomad/state"
)

var _ = addRoutes([]route{
	{put, "acl/bootstrap", leader, ownSecret, withACLs(optionally(bootstrapACL))},
	{get, "acl/tokens?global", leaderOrStale, management, withACLs(reading(listTokens))},
	{put, "acl/token", leader, management, withACLs(taking(putToken))},
	{get, "acl/token/self", leaderOrStale, perResult, reading(getOwnToken)},
	{get, "acl/token/:accessor", leaderOrStale, perResult, withACLs(reading(getToken))},
	{put, "acl/token/:accessor", leader, management, withACLs(taking(putToken))},
	{del, "acl/token/:accessor", leader, management, withACLs(deleteToken)},
	{put, "acl/token/onetime", leader, perResult, withACLs(issueOneTimeToken)},
	{put, "acl/token/onetime/exchange", leader, ownSecret, withACLs(taking(exchangeOneTimeToken))},
})

var errTokenNotFound = notFound("ACL token not found")

// tokenStub has no secret, so neither a list nor its filter can tell one.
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

func (r *request) storedToken(token *model.ACLToken, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	r.setIndex(token.ModifyIndex)
	return showToken(r.Server.Store().View(), token), nil
}

func bootstrapACL(r *request, in *api.BootstrapRequest) (any, error) {
	return r.storedToken(r.Server.Auth.Bootstrap(in.BootstrapSecret))
}

func listTokens(r *request, v *state.View) (any, error) {
	show := func(token *model.ACLToken) any { return showTokenStub(v, token) }
	return listing[*model.ACLToken]{
		position: func(token *model.ACLToken) position { return r.byCreation(token.CreateIndex, token.AccessorID) },
		whole:    show,
		stub:     show,
	}.page(r, keep(v.ACLTokens(), func(token *model.ACLToken) bool { return token.Global || !r.flag("global") }))
}

func getOwnToken(r *request, v *state.View) (any, error) {
	switch {
	case r.guard == nil:
		// Clients tell by this that ACLs are off.
		return &api.ACLToken{AccessorID: "acls-disabled", Name: "ACLs disabled token", Type: model.ClientToken}, nil
	case r.caller.AccessorID == model.Anonymous:
		return showToken(v, auth.AnonymousToken()), nil
	}
	return oneToken(v, r.caller.AccessorID)
}

func getToken(r *request, v *state.View) (any, error) {
	if !r.caller.Management && r.caller.AccessorID != r.id() {
		return nil, model.ErrDenied
	}
	return oneToken(v, r.id())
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

func putToken(r *request, in *tokenRequest) (any, error) {
	if len(r.path) > 0 && in.AccessorID != r.id() {
		return nil, badRequest("ACL token accessor does not match request path")
	}
	token := api.ACLToken(in.tokenFields)
	var err error
	if token.ExpirationTTL, err = in.ttl(); err != nil {
		return nil, badRequest("invalid ExpirationTTL: %v", err)
	}
	return r.storedToken(r.Server.Auth.PutToken(&token))
}

func deleteToken(r *request) (any, error) {
	return r.indexOnly(r.Server.Auth.DeleteToken(r.id()))
}

func issueOneTimeToken(r *request) (any, error) {
	issued, err := r.Server.Auth.IssueOneTimeToken(r.caller.AccessorID)
	if err != nil {
		return nil, err
	}
	r.setIndex(issued.ModifyIndex)
	return struct {
		OneTimeToken *api.OneTimeToken
		written
	}{issued, written{issued.ModifyIndex}}, nil
}

func exchangeOneTimeToken(r *request, in *api.OneTimeTokenExchangeRequest) (any, error) {
	token, outcome, err := r.Server.Auth.ExchangeOneTimeToken(in.OneTimeSecretID)
	if err != nil {
		return nil, err
	}
	return struct {
		Token *shownToken
		written
	}{showToken(r.Server.Store().View(), token), r.wrote(outcome).written}, nil
}
