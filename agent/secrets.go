package agent

import (
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/secrets"
)

var _ = addProvider(stageSecrets, func(_ *agent, node *provide.Node) (*provide.Provider, error) {
	return secrets.Provider(node.Logger), nil
})
