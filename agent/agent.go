package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/provider/csi"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/rpc"
	"github.com/drover/drover/rpc/certs"
)

// devNodeWait bounds how long a dev agent holds its API back for its own node.
const devNodeWait = 2 * time.Second

// agent is the running parts. Those that are not enabled are nil.
type agent struct {
	config *config.Config
	logger hclog.InterceptLogger
	server *nomad.Server
	client *client.Client
	uplink *rpc.Uplink
	certs  *certs.Store
	consul consulParts
	// csi is shared by the two providers for plugins and volumes.
	csi *csi.Manager

	// api is built last, since it needs the other parts. Requests wait for wired.
	api   http.Handler
	wired chan struct{}

	fatal chan error
	// ctx ends when the agent closes.
	ctx context.Context
	// undo holds one step for each part that was started, to run backwards.
	undo []func() error
}

func start(c *config.Config, logger hclog.InterceptLogger) (_ *agent, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	a := &agent{config: c, logger: logger, wired: make(chan struct{}), fatal: make(chan error, 1), ctx: ctx}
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
	// Ports first: they are what most often is taken, and they change nothing on disk.
	listeners, err := a.listenHTTP()
	if err != nil {
		return nil, err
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
		if err := a.startClient(); err != nil {
			return nil, fmt.Errorf("client: %w", err)
		}
		a.joinAsClient()
	}
	if c.Dev && a.server != nil && a.client != nil {
		a.awaitOwnNode()
	}
	a.api = NewAPI(Parts{Server: a.server, Client: a.client, Uplink: a.uplink, Config: c, Metrics: a.startMetrics(), Logger: logger.Named("http")})
	close(a.wired)
	a.serveHTTP(listeners)
	a.joinConsul()
	return a, nil
}

// checkDirs refuses upstream's data before any part of the agent writes beside it,
// also if that data is of a role which this agent does not have.
func checkDirs(c *config.Config) error {
	var serverDirs, clientDirs []string
	if c.DataDir != "" {
		serverDirs, clientDirs = []string{filepath.Join(c.DataDir, "server")}, []string{filepath.Join(c.DataDir, "client")}
	}
	if c.Server.Enabled && c.Server.DataDir != "" {
		serverDirs = append(serverDirs, c.Server.DataDir)
	}
	if c.Client.Enabled && c.Client.StateDir != "" {
		clientDirs = append(clientDirs, c.Client.StateDir)
	}
	var err error
	for _, dir := range slices.Compact(serverDirs) {
		err = errors.Join(err, consensus.CheckDir(dir))
	}
	for _, dir := range slices.Compact(clientDirs) {
		err = errors.Join(err, store.CheckDir(dir))
	}
	if err != nil {
		return fmt.Errorf("%w\nTo move a cluster to Drover, use \"nomad migrate\"; docs/migrating.md has the steps", err)
	}
	return nil
}

// makeSharedDirs makes the folders that tasks of any user must pass through,
// before a private folder inside them makes them as private as itself.
func makeSharedDirs(c *config.Config) error {
	if c.DataDir != "" {
		if err := os.MkdirAll(c.DataDir, 0o755); err != nil {
			return fmt.Errorf("making data_dir: %w", err)
		}
	}
	if c.Client.Enabled && c.Client.AllocDir != "" {
		if err := allocdir.MakeParent(c.Client.AllocDir); err != nil {
			return fmt.Errorf("making the allocation directory: %w", err)
		}
	}
	return nil
}

func (a *agent) onClose(step func()) {
	a.undo = append(a.undo, func() error {
		step()
		return nil
	})
}

func (a *agent) close() error {
	var errs []error
	for _, step := range slices.Backward(a.undo) {
		errs = append(errs, step())
	}
	return errors.Join(errs...)
}

// fail ends the agent.
func (a *agent) fail(err error) {
	select {
	case a.fatal <- err:
	default:
	}
}

func (a *agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-a.wired:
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
