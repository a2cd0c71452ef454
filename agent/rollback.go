package agent

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/upstream"
)

// StopTasks is "nomad migrate rollback -local". It runs the client alone, with no port and no server, until its tasks have ended.
func StopTasks(ctx context.Context, configPaths, flags []string, out io.Writer) (err error) {
	var args []string
	for _, path := range configPaths {
		args = append(args, "-config="+path)
	}
	settings, _, err := config.FromArgs(append(args, flags...))
	if err != nil || !settings.Client.Enabled {
		return err
	}
	legacy, err := findLegacy(settings)
	if err != nil {
		return err
	} else if legacy.needsConsent() {
		fmt.Fprintln(out, "Drover has adopted nothing since upstream last ran here.")
		return nil
	}
	settings.Client.Servers, settings.Client.ServerJoin.RetryJoin = nil, nil
	ctx, cancel := context.WithCancel(ctx)
	a := &agent{
		config: settings, ctx: ctx, apiReady: make(chan struct{}), fatal: make(chan error, 1),
		logger: hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: out, Level: hclog.Error}),
	}
	defer func() {
		cancel()
		err = errors.Join(err, a.close())
	}()
	if err := errors.Join(a.openCertificates(), a.prepareConsul()); err != nil {
		return err
	}
	a.connectClient()
	if err := a.startClient(legacy, ""); err != nil {
		return err
	}
	return a.client.AwaitRollback(ctx, func(alloc *model.Allocation) { fmt.Fprintf(out, "Stopping %s\n", alloc.Name()) })
}

func readUpstream(stateDir string) (*handover.Node, error) {
	if digest, err := upstream.ClientDigest(stateDir); err != nil || digest == "" {
		return nil, err
	}
	return upstream.ReadClient(stateDir)
}
