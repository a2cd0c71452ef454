package inplace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/nomad/upstream"
)

// agentTimeout bounds a call to a server that may be behind a firewall.
const agentTimeout = 5 * time.Second

// mustPause reports whether upstream can keep its quorum while a node is swapped.
// It takes that node for lost after 20 s, and would then start its tasks a second time.
func (t *Takeover) mustPause() bool {
	return len(t.servers) > 1 && slices.ContainsFunc(t.servers, func(s *server) bool { return s.node != nil })
}

// planPause notes in the marker how the scheduler will be stopped, and returns the function that does it.
//
// A server forgets its number of schedulers when it stops, so that way leaves nothing to undo after a
// rollback. It needs the HTTP API of each server. Failing that, the pause is stored in upstream's state.
func (t *Takeover) planPause(ctx context.Context, marker *upstream.Marker) (pause func() error, err error) {
	scheduler, _, err := t.Client.Operator().SchedulerGetConfiguration(query(ctx))
	if err != nil {
		return nil, err
	}
	paused, earlier := ptr.Deref(scheduler.SchedulerConfig).PauseEvalBroker, ptr.Deref(t.earlier)
	marker.PausedBroker = paused && earlier.PausedBroker
	agents, reachable := map[string]*api.Client{}, true
	for i, s := range t.servers {
		if !s.alive || !t.mustPause() {
			continue
		}
		agent, workers := t.reach(ctx, s)
		if agent == nil {
			reachable = false
			continue
		}
		if j := slices.IndexFunc(earlier.Servers, func(e upstream.MarkedServer) bool { return e.ID == s.ID }); j >= 0 && workers.NumSchedulers == 0 {
			workers = earlier.Servers[j].Schedulers
		}
		agents[s.Name], marker.Servers[i].Schedulers = agent, workers
	}
	if !reachable {
		marker.PausedBroker = marker.PausedBroker || !paused
		return func() error { return t.pauseBroker(ctx, true) }, nil
	}
	return func() error {
		for _, s := range marker.Servers {
			if s.Schedulers != nil {
				if err := setSchedulers(ctx, agents[s.Name], api.SchedulerWorkerPoolArgs{EnabledSchedulers: s.Schedulers.EnabledSchedulers}); err != nil {
					return fmt.Errorf("%s: %w", s.Name, err)
				}
			}
		}
		return nil
	}, nil
}

// reach returns a client of the server's own HTTP API and what schedulers it has, or nil.
func (c Cluster) reach(ctx context.Context, s *server) (*api.Client, *api.SchedulerWorkerPoolArgs) {
	candidates := []*api.Client{c.Client}
	if s.node != nil {
		config, tls := c.Config, *c.Config.TLSConfig
		config.Address, config.TLSConfig, config.HttpClient = "http://"+s.node.HTTPAddr, &tls, nil
		if s.node.TLSEnabled {
			config.Address, tls.TLSServerName = "https://"+s.node.HTTPAddr, "server."+s.Name[len(s.node.Name)+1:]+".nomad"
		}
		if client, err := cli.NewClient(config); err == nil {
			// It comes first, since the user's address may be a load balancer's.
			candidates = slices.Insert(candidates, 0, client)
		}
	}
	for _, client := range candidates {
		var answer api.AgentSchedulerWorkerConfigResponse
		ctx, cancel := context.WithTimeout(ctx, agentTimeout)
		_, err := client.Raw().Query("/v1/agent/schedulers/config", &answer, query(ctx))
		cancel()
		if err == nil && answer.ServerID == s.Name {
			return client, &api.SchedulerWorkerPoolArgs{NumSchedulers: answer.NumSchedulers, EnabledSchedulers: answer.EnabledSchedulers}
		}
	}
	return nil, nil
}

func setSchedulers(ctx context.Context, agent *api.Client, workers api.SchedulerWorkerPoolArgs) error {
	now, err := agent.Agent().SetSchedulerWorkerConfig(workers, write(ctx))
	if err == nil && now.NumSchedulers != workers.NumSchedulers {
		err = fmt.Errorf("it still has %d schedulers", now.NumSchedulers)
	}
	return err
}

func (c Cluster) pauseBroker(ctx context.Context, paused bool) error {
	answer, _, err := c.Client.Operator().SchedulerGetConfiguration(query(ctx))
	if err != nil {
		return err
	}
	settings := ptr.Deref(answer.SchedulerConfig)
	settings.PauseEvalBroker = paused
	result, _, err := c.Client.Operator().SchedulerCASConfiguration(&settings, write(ctx))
	if err == nil && !result.Updated {
		err = errors.New("its configuration was changed meanwhile")
	}
	return err
}

// Abandon undoes Begin on a cluster that runs upstream, and reports whether there was anything to undo.
func (c Cluster) Abandon(ctx context.Context, dryRun bool) (found bool, err error) {
	servers, err := c.servers(ctx)
	if err != nil {
		return false, err
	}
	marker, err := c.marker(ctx)
	if marker == nil || dryRun {
		return marker != nil, err
	}
	for _, marked := range marker.Servers {
		i := slices.IndexFunc(servers, func(s *server) bool { return s.ID == marked.ID && s.alive })
		if i < 0 && (marker.PausedBroker || marked.Schedulers != nil) {
			return true, fmt.Errorf("server %s does not run upstream, which would start its tasks a second time; swap it back first", marked.Name)
		}
	}
	for _, marked := range marker.Servers {
		if i := slices.IndexFunc(servers, func(s *server) bool { return s.ID == marked.ID }); i >= 0 && marked.Schedulers != nil {
			agent, workers := c.reach(ctx, servers[i])
			if agent == nil {
				return true, fmt.Errorf("server %s does not answer on its HTTP port; restart it to give it its schedulers back", marked.Name)
			} else if workers.NumSchedulers == 0 {
				err = errors.Join(err, setSchedulers(ctx, agent, *marked.Schedulers))
			}
		}
	}
	if marker.PausedBroker {
		err = errors.Join(err, c.pauseBroker(ctx, false))
	}
	if err == nil {
		_, err = c.Client.Variables().Delete(upstream.MarkerPath, write(ctx))
	}
	return true, err
}
