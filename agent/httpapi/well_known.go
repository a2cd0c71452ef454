package httpapi

import (
	"strings"

	"github.com/drover/drover/nomad/state"
)

const jwksPath = "/.well-known/jwks.json"

var _ = addRoutes([]route{
	{get, jwksPath, leaderOrStale, anyone, withRootKey(reading(getPublicKeys))},
	{get, "/.well-known/openid-configuration", anyServer, anyone, getOIDCConfiguration},
})

func getPublicKeys(r *request, v *state.View) (any, error) { return r.Server.Keyring.PublicKeys(v) }

func getOIDCConfiguration(r *request) (any, error) {
	issuer := r.Server.Keyring.Issuer()
	if issuer == "" {
		return nil, notFound("OIDC Discovery endpoint disabled: the servers have no oidc_issuer")
	}
	return struct {
		Issuer        string   `json:"issuer"`
		JWKS          string   `json:"jwks_uri"`
		Algorithms    []string `json:"id_token_signing_alg_values_supported"`
		ResponseTypes []string `json:"response_types_supported"`
		SubjectTypes  []string `json:"subject_types_supported"`
	}{issuer, strings.TrimSuffix(issuer, "/") + jwksPath, []string{"RS256"}, []string{"code"}, []string{"public"}}, nil
}
