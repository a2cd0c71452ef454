package agent

import (
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/client/provider/service"
)

var (
	_ = addProvider(stageConsul, (*agent).consulProvider)
	_ = addProvider(stageServices, (*agent).serviceProvider)
)

func (a *agent) consulProvider(node *provide.Node) (_ *provide.Provider, err error) {
	c := a.config.Consul
	options := consul.Options{Fingerprint: !a.config.Client.DeniesFingerprint("consul"), ServiceAuthMethod: c.ServiceAuthMethod, TaskAuthMethod: c.TaskAuthMethod}
	if a.consul.client, err = consul.NewClient(a.consul.agent, node, options); err != nil {
		return nil, err
	}
	return a.consul.client.Provider(), nil
}

func (a *agent) serviceProvider(node *provide.Node) (*provide.Provider, error) {
	return service.New(node, a.consul.client, a.config.Services.Enabled), nil
}
