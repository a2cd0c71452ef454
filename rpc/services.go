package rpc

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	// AwaitWithdrawal is served by the leader. It returns once the catalog lists none of the registrations.
	AwaitWithdrawal Method[model.ServiceIDs, struct{}] = "services/await-withdrawal"
	// AllocChecks is served by a client. It takes an allocation's ID.
	AllocChecks Method[string, api.AllocCheckStatuses] = "services/checks"
)
