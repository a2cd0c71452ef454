package upstream

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

var markerKey = key{Namespace: api.DefaultNamespace, ID: MarkerPath}

func (c *converter) readMarker(v *variable, rootKey *model.RootKey) error {
	_, items, err := v.open(rootKey)
	if err == nil {
		c.marker, err = ParseMarker(items)
	}
	if c.marker != nil && c.marker.PausedBroker {
		c.out.Settings.Scheduler.PauseEvalBroker = false
	}
	return err
}

// takeOver notes in the state that it goes on in place, on the same nodes.
func (c *converter) takeOver() {
	c.out.Settings.Autopilot = c.autopilot()
	if c.marker == nil {
		return
	}
	takeover := &model.Takeover{ID: c.marker.ID, Time: c.marker.Time, Index: c.out.Index, Servers: map[string]string{}}
	for _, server := range c.marker.Servers {
		takeover.Servers[server.ID] = server.Name
	}
	c.out.Settings.Takeover = takeover
	for _, node := range c.out.Nodes {
		node.Unswapped = node.Status != api.NodeStatusDown
	}
}

// autopilot takes the marker's settings, and then the writes that came after they were read.
func (c *converter) autopilot() api.AutopilotConfiguration {
	config := value(c.marker).Autopilot
	for _, write := range c.in.autopilot {
		if given := write.Config; write.index > config.ModifyIndex && (!write.CAS || given.ModifyIndex == config.ModifyIndex) {
			config = api.AutopilotConfiguration{
				CleanupDeadServers: given.CleanupDeadServers, LastContactThreshold: given.LastContactThreshold, MaxTrailingLogs: given.MaxTrailingLogs,
				MinQuorum: given.MinQuorum, ServerStabilizationTime: given.ServerStabilizationTime, EnableRedundancyZones: given.EnableRedundancyZones,
				DisableUpgradeMigration: given.DisableUpgradeMigration, EnableCustomUpgrades: given.EnableCustomUpgrades,
				CreateIndex: cmp.Or(config.CreateIndex, write.index), ModifyIndex: write.index,
			}
		}
	}
	return config
}

// reviveSwapped makes those nodes ready again that upstream missed only because Drover ran there already:
// they fell silent after the first marker was written, and upstream has not given up what they run.
func (r *replay) reviveSwapped() {
	marker := r.variables.rows[markerKey]
	if marker == nil {
		return
	}
	live, lost, unknown := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, a := range r.allocs.rows {
		switch {
		case a.ClientStatus == api.AllocClientStatusUnknown:
			unknown[a.NodeID] = true
		case !a.ended():
			live[a.NodeID] = true
		case a.ClientStatus == api.AllocClientStatusLost && a.AllocModifyIndex > value(r.nodes.get(a.NodeID)).LastMissedHeartbeatIndex:
			lost[a.NodeID] = true
		}
	}
	for _, n := range r.nodes.rows {
		if n.silent() && n.LastMissedHeartbeatIndex > marker.CreateIndex && !unknown[n.ID] && (live[n.ID] || !lost[n.ID]) {
			n.Status = api.NodeStatusReady
			for _, s := range r.withdrawn[n.ID] {
				r.services.put(s)
			}
		}
	}
}

// DisableACLs does to State what "nomad acl disable" does, since in Drover a bootstrap alone turns ACLs on.
func (s *Stopped) DisableACLs() error {
	_, err := s.State.Apply(s.State.View().AppliedIndex()+1, model.Stamp{Time: value(s.Marker).Time}, &model.DeleteACLTokens{Disable: true})
	return err
}
