package command

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("operator autopilot", "Examine and tune how servers are promoted and removed")

var _ = register[autopilotGet](&command{
	name:     "operator autopilot get-config",
	synopsis: "Show autopilot's settings",
})

type autopilotGet struct{}

func (*autopilotGet) flags(*flagSet) {}

func (*autopilotGet) run(c *call, _ []string) error {
	config, _, err := c.client.Operator().AutopilotGetConfiguration(c.query(""))
	if err != nil {
		return failf("Error querying Autopilot configuration: %w", err)
	}
	c.printf("CleanupDeadServers = %v", config.CleanupDeadServers)
	c.printf("LastContactThreshold = %v", config.LastContactThreshold)
	c.printf("MaxTrailingLogs = %v", config.MaxTrailingLogs)
	c.printf("MinQuorum = %v", config.MinQuorum)
	c.printf("ServerStabilizationTime = %v", config.ServerStabilizationTime)
	c.printf("EnableRedundancyZones = %v", config.EnableRedundancyZones)
	c.printf("DisableUpgradeMigration = %v", config.DisableUpgradeMigration)
	c.printf("EnableCustomUpgrades = %v", config.EnableCustomUpgrades)
	return nil
}

var _ = register[autopilotSet](&command{
	name:     "operator autopilot set-config",
	synopsis: "Change autopilot's settings",
	help:     "Only the settings that are given change.",
})

type autopilotSet struct {
	wanted    api.AutopilotConfiguration
	minQuorum uint64
}

func (o *autopilotSet) flags(f *flagSet) {
	f.bool(&o.wanted.CleanupDeadServers, "cleanup-dead-servers", "Remove failed servers from raft. Turn it off with =false.")
	f.duration(&o.wanted.LastContactThreshold, "last-contact-threshold=<duration>",
		"How long a server may go without hearing from the leader and still be healthy.")
	f.uint64(&o.wanted.MaxTrailingLogs, "max-trailing-logs=<count>", "How many entries a server may be behind and still be healthy.")
	f.uint64(&o.minQuorum, "min-quorum=<count>", "Remove no failed server if fewer than this would be left.")
	f.duration(&o.wanted.ServerStabilizationTime, "server-stabilization-time=<duration>",
		"How long a new server must be healthy before it votes.")
	for _, usage := range []string{
		"disable-upgrade-migration", "enable-custom-upgrades", "enable-redundancy-zones", "redundancy-zone-tag=<tag>", "upgrade-version-tag=<tag>",
	} {
		f.unsupported(usage, "it belongs to upstream's enterprise edition")
	}
}

// takeIfGiven lays the value of a flag over a setting, if the flag was given.
func takeIfGiven[T any](c *call, flag string, setting *T, value T) {
	if c.flags.given(flag) {
		*setting = value
	}
}

func (o *autopilotSet) run(c *call, _ []string) error {
	config, _, err := c.client.Operator().AutopilotGetConfiguration(c.query(""))
	if err != nil {
		return failf("Error querying for Autopilot configuration: %w", err)
	}
	takeIfGiven(c, "cleanup-dead-servers", &config.CleanupDeadServers, o.wanted.CleanupDeadServers)
	takeIfGiven(c, "last-contact-threshold", &config.LastContactThreshold, o.wanted.LastContactThreshold)
	takeIfGiven(c, "max-trailing-logs", &config.MaxTrailingLogs, o.wanted.MaxTrailingLogs)
	takeIfGiven(c, "min-quorum", &config.MinQuorum, uint(o.minQuorum))
	takeIfGiven(c, "server-stabilization-time", &config.ServerStabilizationTime, o.wanted.ServerStabilizationTime)

	updated, _, err := c.client.Operator().AutopilotCASConfiguration(config, c.write(""))
	if err != nil {
		return failf("Error setting Autopilot configuration: %w", err)
	} else if !updated {
		return failf("Someone else changed the configuration meanwhile; try again")
	}
	c.println("Configuration updated!")
	return nil
}

var _ = register[autopilotHealth](&command{
	name:     "operator autopilot health",
	synopsis: "Show the health of the servers",
	help:     "The exit code is 1 unless all are healthy.",
})

type autopilotHealth struct{ json bool }

func (o *autopilotHealth) flags(f *flagSet) { f.bool(&o.json, "json", "Print JSON.") }

func (o *autopilotHealth) run(c *call, _ []string) error {
	health, _, err := c.client.Operator().AutopilotServerHealth(c.query(""))
	// An unhealthy cluster is reported under this status, with the same body.
	if reply, ok := errors.AsType[api.UnexpectedResponseError](err); ok && reply.StatusCode() == http.StatusTooManyRequests {
		if json.Unmarshal([]byte(reply.Body()), &health) == nil && health != nil {
			err = nil
		}
	}
	if err != nil {
		return failf("Error querying Autopilot health: %w", err)
	}
	if o.json {
		text, err := json.Marshal(health)
		if err != nil {
			return err
		}
		c.println(string(text))
	} else {
		printServerHealth(c, health)
	}
	if !health.Healthy {
		return exitWith(1, nil)
	}
	return nil
}

func printServerHealth(c *call, health *api.OperatorHealthReply) {
	table := format.NewTable("ID|Name|Address|SerfStatus|Version|Leader|Voter|Healthy|LastContact|LastTerm|LastIndex|StableSince")
	for _, s := range health.Servers {
		table.Row(s.ID, s.Name, s.Address, s.SerfStatus, s.Version, s.Leader, s.Voter, s.Healthy,
			s.LastContact, s.LastTerm, s.LastIndex, s.StableSince)
	}
	c.printf("Healthy: %v\nFailureTolerance: %d\nLeader: %s\nVoters:\n\t%s\nServers:\n%s",
		health.Healthy, health.FailureTolerance, health.Leader, strings.Join(health.Voters, "\n\t"), table)
}
