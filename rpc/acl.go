package rpc

import "github.com/drover/drover/model"

// ResolveToken is served by the leader. The error for a bad token is of kind Denied.
const ResolveToken Method[model.GrantRequest, model.Grant] = "acl/resolve"
