// Package tasks serves what only a client can answer: the logs, files, shells, signals and
// resource usage of its tasks, and its own metadata.
package tasks

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/client"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	// Client is nil on a server-only agent, which forwards these requests.
	Client            *client.Client
	DisableRemoteExec bool
}

// Routes returns the package's main rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("client/fs/logs/:id?task&type&origin&offset&follow&plain", httpapi.AllocNode, httpapi.ScopeNamespace.Allows(perm.CapReadLogs, perm.CapReadFS), d.streamLogs),
		httpapi.Put("client/allocation/:id/restart?no_shutdown_delay", httpapi.AllocNode, perm.AllocLifecycle, httpapi.WithOptionalBody(d.restartAlloc)),
		httpapi.Put("client/allocation/:id/signal", httpapi.AllocNode, perm.AllocLifecycle, httpapi.WithBody(d.signalAlloc)),
		httpapi.Get("client/allocation/:id/gc", httpapi.AllocNode, perm.SubmitOr("gc-allocation"), d.collectAlloc),
		httpapi.Put("client/allocation/:id/gc", httpapi.AllocNode, perm.SubmitOr("gc-allocation"), d.collectAlloc),
		httpapi.Get("client/allocation/:id/snapshot", httpapi.AllocNode, perm.Successor, d.exportDisk),
		httpapi.Get("client/gc?node_id", httpapi.NamedNode, perm.NodeWrite, d.collectClient),
		httpapi.Put("client/gc?node_id", httpapi.NamedNode, perm.NodeWrite, d.collectClient),
		httpapi.Get("client/metadata?node_id", httpapi.NamedNode, perm.NodeRead, d.getNodeMeta),
		httpapi.Put("client/metadata?node_id", httpapi.NamedNode, perm.NodeWrite, httpapi.WithBody(d.applyNodeMeta)),
		httpapi.Put("client/rollback?node_id", httpapi.NamedNode, perm.Management, httpapi.WithBody(d.rollBack)),
		httpapi.Delete("client/rollback?node_id", httpapi.NamedNode, perm.Management, d.cancelRollback),
	}
}

// ExecRoutes serves commands and actions in tasks.
func ExecRoutes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("client/allocation/:id/exec?task&command&tty&ws_handshake", httpapi.AllocNode, allocExec, d.execCommand),
		// The api module sends a command with each action. It is ignored: the action in the job is what runs.
		httpapi.Get("job/*id/action?allocID&group&task&action&command&tty&ws_handshake", httpapi.AllocNode, allocExec, d.execAction),
		httpapi.Get("job/*id/actions", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(listActions)),
	}
}

// FileRoutes serves the files in an allocation's directory.
func FileRoutes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("client/fs/ls/:id?path", httpapi.AllocNode, readFS, d.inAllocDir("/", listFiles)),
		httpapi.Get("client/fs/stat/:id?path", httpapi.AllocNode, readFS, d.inAllocDir("", statFile)),
		httpapi.Get("client/fs/cat/:id?path", httpapi.AllocNode, readFS, d.inAllocDir("", readFile)),
		httpapi.Get("client/fs/readat/:id?path&offset&limit", httpapi.AllocNode, readFS, d.inAllocDir("", readFile)),
		httpapi.Get("client/fs/stream/:id?path&offset&origin&follow&plain", httpapi.AllocNode, readFS, d.inAllocDir("", streamFile)),
	}
}

// StatsRoutes serves the resource usage of a node and its allocations.
func StatsRoutes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("client/stats?node_id", httpapi.NamedNode, perm.NodeRead, d.getHostUsage),
		httpapi.Get("client/allocation/:id/stats?task", httpapi.AllocNode, perm.ReadJob, d.getAllocUsage),
	}
}
