package conformance

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"

	"github.com/drover/drover/regression/harness"
)

// actions are what a script cannot say with commands and requests.
var actions = map[string]func(*site){
	"elect": func(s *site) { s.Leader() },
	"start the client": func(s *site) {
		if client := s.Clients()[0]; !client.IsServer {
			client.Start()
		}
		s.AwaitReady()
		s.values["client_url"] = s.Clients()[0].URL()
	},
	"start the CSI plugin": func(s *site) {
		csi := s.CSI()
		s.values["external"] = csi.Provision("old")
		s.Submit(csi.Job(harness.CSISettings{Type: "monolith"}, ""))
	},
	"start a server of the CLI's own kind": func(s *site) {
		own := harness.New(s.t, harness.Layout{Servers: 1, Binary: s.cli}).Server()
		own.Launch()
		s.values["own_url"] = own.URL()
	},
	"start a spare server": func(s *site) {
		s.spare = harness.New(s.t, harness.Layout{Servers: 1, Binary: s.agents, ACLs: true, Config: siteConfig + `
			name = "spare"
			server { bootstrap_expect = 3 }`})
		s.spare.Server().Start()
		s.values["spare"] = fmt.Sprint("127.0.0.1:", s.spare.Server().SerfPort)
	},
	// Upstream adds any server that joins.
	"approve the spare server": func(s *site) {
		if s.agents == drover(s.t) {
			test.NoError(s.t, s.eventually(func() error {
				_, err := s.API().Raw().Write("/v1/operator/raft/approve?name=spare", nil, nil, nil)
				return err
			}))
		}
	},
	"kill the spare server": func(s *site) { s.spare.Server().Kill() },
}

// awaitPlugin has the plugin placed again if it has ended: on a busy machine,
// upstream kills one that is slow to answer its first calls.
func (s *site) awaitPlugin() error {
	return s.eventually(func() error {
		plugin, _, err := s.API().CSIPlugins().Info(harness.CSIPluginID, nil)
		if err == nil && plugin.ControllersHealthy == 1 && plugin.NodesHealthy == 1 {
			return nil
		}
		if job, _, err := s.API().Jobs().Summary("csi-monolith", nil); err == nil {
			if count := job.Summary["plugin"]; count.Failed > 0 && count.Starting+count.Running == 0 {
				_, _, _ = s.API().Jobs().EvaluateWithOpts(job.JobID, api.EvalOptions{ForceReschedule: true}, nil)
			}
		}
		return fmt.Errorf("the CSI plugin is not healthy: %s", encode(plugin))
	})
}
