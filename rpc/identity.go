package rpc

import "github.com/drover/drover/model"

// VerifyIdentity is served by the leader. The error for a bad token is of kind Denied.
const VerifyIdentity Method[model.IdentityToken, model.WorkloadClaims] = "identity/verify"
