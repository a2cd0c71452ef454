package keyring

import (
	"strings"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/nomad/state"
)

const jwksPath = "/.well-known/jwks.json"

func (d Deps) getPublicKeys(r *httpapi.Request, v *state.View) (any, error) {
	return d.Keyring.PublicKeys(v)
}

func (d Deps) getOIDCConfiguration(r *httpapi.Request) (any, error) {
	issuer := d.Keyring.Issuer()
	if issuer == "" {
		return nil, httpapi.NotFound("OIDC Discovery endpoint disabled: the servers have no oidc_issuer")
	}
	return struct {
		Issuer        string   `json:"issuer"`
		JWKS          string   `json:"jwks_uri"`
		Algorithms    []string `json:"id_token_signing_alg_values_supported"`
		ResponseTypes []string `json:"response_types_supported"`
		SubjectTypes  []string `json:"subject_types_supported"`
	}{issuer, strings.TrimSuffix(issuer, "/") + jwksPath, []string{"RS256"}, []string{"code"}, []string{"public"}}, nil
}
