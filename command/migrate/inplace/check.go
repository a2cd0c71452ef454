package inplace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/migrate/transfer"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/upstream"
)

// Check adds to found all that a takeover would refuse, lose or change. It changes nothing itself.
// The takeover may begin only if none of that needs attention.
func Check(ctx context.Context, cluster Cluster, configPaths, agentFlags []string, found *transfer.Check) (t *Takeover, err error) {
	t = &Takeover{Cluster: cluster}
	if t.servers, err = cluster.servers(ctx); err != nil {
		return nil, err
	}
	if t.settings = found.Config(configPaths, agentFlags...); t.settings == nil {
		return nil, nil
	}
	own, err := ownServer(t.settings, t.servers)
	if err != nil {
		return nil, err
	}
	if t.earlier, err = cluster.marker(ctx); err != nil {
		return nil, err
	}
	if err := t.checkAgents(ctx, found); err != nil {
		return nil, err
	}
	packed, err := cluster.upstreamSnapshot(ctx)
	if err != nil {
		return nil, needsManagement(err)
	}
	defer packed.Close()
	snapshot, err := upstream.Read(packed, os.DirFS(filepath.Join(t.settings.Server.DataDir, "keystore")))
	if err != nil {
		return nil, fmt.Errorf("reading its snapshot: %w", err)
	}
	for _, problem := range snapshot.Problems {
		found.Add(transfer.Ref{Kind: "state"}, transfer.Refused, "%s", problem)
	}
	var jobs []transfer.LiveJob
	if snapshot.State != nil {
		jobs = liveJobs(snapshot.State.View(), ptr.Deref(own.node).ID)
		noteHazards(snapshot.State.View(), jobs, t.mustPause(), found)
		if snapshot.State.View().ACLsBootstrapped() {
			if err := t.checkACLs(ctx, found); err != nil {
				return nil, err
			}
		}
		for _, problem := range upstream.LegacyVault(snapshot.State.View()) {
			found.Add(transfer.Ref{Kind: "state"}, transfer.Refused, "%s", problem)
		}
	}
	return t, found.Live(ctx, cluster.Client, t.settings, jobs)
}

// ownServer finds the server whose directory the configuration names.
func ownServer(settings *config.Config, servers []*server) (*server, error) {
	if !settings.Server.Enabled || settings.Server.DataDir == "" {
		return nil, errors.New("the configuration is not that of a server with a data_dir; run this on one of the servers, with the agent's own -config, and its other flags after --")
	}
	id, err := os.ReadFile(filepath.Join(settings.Server.DataDir, "node-id"))
	if err != nil {
		return nil, fmt.Errorf("run this on a server, as root or as the agent's user: %w", err)
	}
	i := slices.IndexFunc(servers, func(s *server) bool { return s.ID == strings.TrimSpace(string(id)) })
	if i < 0 {
		return nil, fmt.Errorf("%s belongs to no server of the cluster at that address", settings.Server.DataDir)
	}
	return servers[i], nil
}

func (t *Takeover) checkAgents(ctx context.Context, found *transfer.Check) error {
	for _, s := range t.servers {
		ref := transfer.Ref{Kind: "server", Name: s.Name}
		if !s.alive {
			found.Add(ref, transfer.Warning, "it does not answer. Drover starts once a majority of the servers has been swapped")
		} else if err := upstream.CheckRelease(s.release); err != nil {
			found.Add(ref, transfer.Refused, "%v", err)
		}
	}
	nodes, _, err := t.Client.Nodes().List(query(ctx))
	for _, node := range nodes {
		if err := upstream.CheckRelease(node.Version); err != nil && node.Status != api.NodeStatusDown {
			found.Add(transfer.Ref{Kind: "node", Name: node.Name}, transfer.Refused, "%v", err)
		}
	}
	if c := t.settings; c.Client.Enabled && c.Client.DrainOnShutdown != nil && (c.LeaveOnInterrupt || c.LeaveOnTerminate) {
		found.Add(transfer.Ref{Kind: "configuration"}, transfer.Warning, "with drain_on_shutdown, upstream stops a node's tasks when its agent is asked to exit; "+
			`on such a node end it with SIGKILL, as "systemctl kill --kill-whom=main -s KILL nomad" does`)
	}
	if t.mustPause() {
		found.Add(transfer.Ref{Kind: "scheduler"}, transfer.Warning, "nothing is placed from now until a majority of the servers has been swapped, "+
			"since upstream would replace the tasks of the first server that is also a client")
	}
	return err
}

// checkACLs is for a cluster whose ACLs have been bootstrapped.
func (t *Takeover) checkACLs(ctx context.Context, found *transfer.Check) error {
	_, _, err := t.Client.ACLPolicies().List(query(ctx))
	if !upstream.HasACLsOff(err) {
		return err
	}
	if t.aclsOff = !t.settings.ACL.Enabled; t.aclsOff {
		found.Add(transfer.Ref{Kind: "ACLs"}, transfer.Warning, "they were bootstrapped and are switched off, and stay off. The old tokens are dropped, "+
			"so turning them on later takes a new bootstrap; policies and roles are kept")
	}
	return nil
}

// liveJobs leaves out runs, which are like their parents, and jobs that have ended.
func liveJobs(view *state.View, ownNode string) (jobs []transfer.LiveJob) {
	here := map[model.JobKey]bool{}
	for _, alloc := range view.AllocsByNode(ownNode) {
		here[alloc.Job.JobKey] = here[alloc.Job.JobKey] || alloc.Wanted() && alloc.MayRun()
	}
	for job := range view.JobsByPrefix(api.AllNamespacesNamespace, "") {
		parent := model.JobKey{Namespace: job.Namespace, ID: ptr.Deref(job.Spec.ParentID)}
		if !hasEnded(view, job.JobKey) && view.Job(parent) == nil {
			ref := transfer.Ref{Kind: kindJob, Namespace: job.Namespace, Name: job.ID}
			jobs = append(jobs, transfer.LiveJob{Ref: ref, Spec: model.Copy(job.Spec), Here: here[job.JobKey]})
		}
	}
	return jobs
}

func hasEnded(view *state.View, job model.JobKey) bool {
	return ptr.Deref(view.JobSummary(job)).Status == model.JobDead
}
