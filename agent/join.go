package agent

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/internal/retry"
)

// minRetryInterval keeps a retry_interval of 0 from spinning.
const minRetryInterval = 10 * time.Millisecond

// joinServers carries out a server's start_join and retry_join.
func (a *agent) joinServers(join config.ServerJoin) error {
	replica := a.server.Replica()
	if len(join.StartJoin) > 0 {
		if _, err := replica.Join(join.StartJoin); err != nil {
			return fmt.Errorf("start_join: %w", err)
		}
	}
	if len(join.RetryJoin) == 0 {
		return nil
	}
	// The list often names this server too, so one join that works is not enough.
	wanted := a.config.Server.BootstrapExpect
	if wanted == 0 {
		wanted = 2
	}
	go a.retryJoin(join, func() (done bool, err error) {
		_, err = replica.Join(join.RetryJoin)
		known := len(replica.Members())
		if known > 1 {
			err = nil
		}
		return err == nil && known >= wanted, err
	})
	return nil
}

// joinAmidSwaps is joinServers while some addresses may still be upstream's, so that a failure is no reason to exit.
func (a *agent) joinAmidSwaps() {
	if !awaitEnrolment(a.ctx, a.server.Takeover()) {
		return
	}
	join := a.config.Server.ServerJoin
	join.RetryJoin, join.StartJoin, join.RetryMaxAttempts = slices.Concat(join.StartJoin, join.RetryJoin), nil, 0
	if err := a.joinServers(join); err != nil {
		a.fail(err)
	}
}

// joinAsClient only enforces a client's retry_max. The uplink already has the
// addresses of retry_join, and would try them for ever.
func (a *agent) joinAsClient() {
	if join := a.config.Client.ServerJoin; a.uplink != nil && len(join.RetryJoin) > 0 {
		go a.retryJoin(join, func() (done bool, err error) {
			_, err = a.uplink.Server(a.ctx)
			return err == nil, err
		})
	}
}

// retryJoin repeats try until it is done, and ends the agent after retry_max failures.
func (a *agent) retryJoin(join config.ServerJoin, try func() (done bool, err error)) {
	logger := a.logger.Named("agent.joiner")
	for failures := 0; ; {
		done, err := try()
		switch {
		case a.ctx.Err() != nil:
			return
		case done:
			logger.Info("retry_join is complete")
			return
		case err != nil:
			if failures++; failures == join.RetryMaxAttempts {
				a.fail(fmt.Errorf("retry_join has used up its retry_max of %d: %w", failures, err))
				return
			}
			logger.Warn("retry_join failed", "error", err, "retry", join.RetryInterval)
		}
		if !retry.Sleep(a.ctx, max(join.RetryInterval, minRetryInterval)) {
			return
		}
	}
}
