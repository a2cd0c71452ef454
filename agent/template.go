package agent

import (
	"github.com/drover/drover/client/driver/exec"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/template"
)

var _ = addProvider(stageTemplates, func(a *agent, node *provide.Node) (*provide.Provider, error) {
	c := a.config.Template
	template.CaptureLog(a.logger)
	return template.New(node, template.Config{
		FunctionDenylist: c.FunctionDenylist, DisableFileSandbox: c.DisableFileSandbox,
		ChrootEnv: exec.Config{ChrootEnv: a.config.Exec.ChrootEnv}.System(),
		MaxStale:  c.MaxStale, BlockQueryWait: c.BlockQueryWait,
		Wait: template.Wait(c.Wait), WaitBounds: template.Wait(c.WaitBounds),
		ConsulRetry: template.Retry(c.ConsulRetry), VaultRetry: template.Retry(c.VaultRetry), NomadRetry: template.Retry(c.NomadRetry),
	}), nil
})
