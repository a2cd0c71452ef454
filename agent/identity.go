package agent

import (
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/identity"
)

var _ = addProvider(stageIdentity, func(_ *agent, node *provide.Node) (*provide.Provider, error) {
	return identity.New(node), nil
})
