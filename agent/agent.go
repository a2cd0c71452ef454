package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/client/provider/csi"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/rpc"
	"github.com/drover/drover/rpc/certs"
)

// devNodeWait bounds how long a dev agent waits for its own node to register before it serves HTTP.
const devNodeWait = 2 * time.Second

// agent holds the running parts. Those that are not enabled are nil.
type agent struct {
	config *config.Config
	logger hclog.InterceptLogger
	server *nomad.Server
	client *client.Client
	uplink *rpc.Uplink
	certs  *certs.Store
	consul consulClients
	// csi is shared by the two providers for plugins and volumes.
	csi *csi.Manager
	// hiders keep paths from the tasks of the exec and java drivers.
	hiders []func(paths []string) error

	// api is built last, since it needs the other parts. Requests wait for apiReady.
	api      http.Handler
	apiReady chan struct{}

	// clientWait says what the client waits for before it adopts upstream's tasks. resume then gets the rest of the start.
	clientWait atomic.Pointer[string]
	resume     chan func() error

	fatal chan error
	// ctx ends when the agent closes.
	ctx context.Context
	// closers has one function for each part that was started. close runs them in reverse.
	closers []func() error
}

func start(c *config.Config, logger hclog.InterceptLogger) (_ *agent, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	a := &agent{config: c, logger: logger, apiReady: make(chan struct{}), resume: make(chan func() error, 1), fatal: make(chan error, 1), ctx: ctx}
	defer func() {
		a.onClose(cancel)
		if err != nil {
			err = errors.Join(err, a.close())
		}
	}()

	if err := a.openCertificates(); err != nil {
		return nil, err
	}
	if err := a.prepareConsul(); err != nil {
		return nil, err
	}
	// Ports come first: a port in use is the most common failure, and nothing is on disk yet.
	listeners, err := a.listenHTTP()
	if err != nil {
		return nil, err
	}
	legacy, err := findLegacy(c)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	if err := makeSharedDirs(c); err != nil {
		return nil, err
	}
	a.prepareMetrics()
	if c.Server.Enabled {
		if err := a.startServer(); err != nil {
			return nil, fmt.Errorf("server: %w", err)
		}
	}
	if c.Client.Enabled {
		a.connectClient()
		a.joinAsClient()
	}
	if legacy.needsConsent() && a.serverMarker() == "" {
		awaitTakeover(a)
	} else if err := finishStart(a, legacy, a.serverMarker()); err != nil {
		return nil, err
	}
	a.serveHTTP(listeners)
	a.joinConsul()
	return a, nil
}

// finishStart starts the client, if there is one, and then the API.
func finishStart(a *agent, legacy *clientLegacy, takeoverID string) error {
	c := a.config
	if c.Client.Enabled {
		if err := a.startClient(legacy, takeoverID); err != nil {
			return fmt.Errorf("client: %w", err)
		}
	}
	if c.Dev && a.server != nil && a.client != nil {
		a.awaitOwnNode()
	}
	a.api = NewAPI(Parts{Server: a.server, Client: a.client, Uplink: a.uplink, Config: c, Metrics: a.startMetrics(), Logger: a.logger.Named("http")})
	close(a.apiReady)
	return nil
}

func (a *agent) onClose(step func()) {
	a.closers = append(a.closers, func() error {
		step()
		return nil
	})
}

func (a *agent) close() error {
	var errs []error
	for _, step := range slices.Backward(a.closers) {
		errs = append(errs, step())
	}
	return errors.Join(errs...)
}

// fail makes the process exit with an error.
func (a *agent) fail(err error) {
	select {
	case a.fatal <- err:
	default:
	}
}

// ServeHTTP answers the requests that arrive over the RPC port, and those of tasks.
func (a *agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-a.apiReady:
		if r.URL.Path == rpc.PathInvokeNode && rpc.FromPeer(r) {
			rpc.Invoker(a.invokeNode).Handler().ServeHTTP(w, r)
		} else {
			a.api.ServeHTTP(w, r)
		}
	case <-r.Context().Done():
	}
}

// awaitOwnNode makes sure that the first job sent to a dev agent finds a node.
func (a *agent) awaitOwnNode() {
	ctx, cancel := context.WithTimeout(a.ctx, devNodeWait)
	defer cancel()
	for {
		view := a.server.Store().Watch()
		if view.Node(a.client.NodeID()) != nil || view.Wait(ctx) != nil {
			return
		}
	}
}

// leave is the graceful part of a shutdown. The drain comes first, since it
// needs the servers.
func (a *agent) leave(ctx context.Context) error {
	err := a.drainOnShutdown(ctx)
	if a.server != nil && ctx.Err() == nil {
		err = errors.Join(err, a.server.Replica().Leave(ctx))
	}
	return err
}

func (a *agent) drainOnShutdown(ctx context.Context) error {
	if drain := a.config.Client.DrainOnShutdown; a.client != nil && drain != nil {
		spec := api.DrainSpec{Deadline: drain.Deadline, IgnoreSystemJobs: drain.IgnoreSystemJobs}
		if drain.Force {
			spec.Deadline = -1
		}
		if err := a.client.Drain(ctx, spec); err != nil {
			return fmt.Errorf("draining the node: %w", err)
		}
	}
	return nil
}
