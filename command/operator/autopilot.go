package operator

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

var autopilotGetCommand = &cli.Command{
	Name:     "operator autopilot get-config",
	Synopsis: "Show autopilot's settings",
	New:      func() cli.Runner { return new(autopilotGet) },
}

type autopilotGet struct{}

func (*autopilotGet) Flags(*cli.FlagSet) {}

func (*autopilotGet) Run(c *cli.Call, _ []string) error {
	config, _, err := c.Client.Operator().AutopilotGetConfiguration(c.Query(""))
	if err != nil {
		return cli.Failf("Error querying Autopilot configuration: %w", err)
	}
	c.Printf("CleanupDeadServers = %v", config.CleanupDeadServers)
	c.Printf("LastContactThreshold = %v", config.LastContactThreshold)
	c.Printf("MaxTrailingLogs = %v", config.MaxTrailingLogs)
	c.Printf("MinQuorum = %v", config.MinQuorum)
	c.Printf("ServerStabilizationTime = %v", config.ServerStabilizationTime)
	c.Printf("EnableRedundancyZones = %v", config.EnableRedundancyZones)
	c.Printf("DisableUpgradeMigration = %v", config.DisableUpgradeMigration)
	c.Printf("EnableCustomUpgrades = %v", config.EnableCustomUpgrades)
	return nil
}

var autopilotSetCommand = &cli.Command{
	Name:     "operator autopilot set-config",
	Synopsis: "Change autopilot's settings",
	Help:     "Only the settings that are given change.",
	New:      func() cli.Runner { return new(autopilotSet) },
}

type autopilotSet struct {
	wanted    api.AutopilotConfiguration
	minQuorum uint64
}

func (o *autopilotSet) Flags(f *cli.FlagSet) {
	f.Bool(&o.wanted.CleanupDeadServers, "cleanup-dead-servers", "Remove failed servers from raft. Turn it off with =false.")
	f.Duration(&o.wanted.LastContactThreshold, "last-contact-threshold=<duration>",
		"How long a server may go without hearing from the leader and still be healthy.")
	f.Uint64(&o.wanted.MaxTrailingLogs, "max-trailing-logs=<count>", "How many entries a server may be behind and still be healthy.")
	f.Uint64(&o.minQuorum, "min-quorum=<count>", "Remove no failed server if fewer than this would be left.")
	f.Duration(&o.wanted.ServerStabilizationTime, "server-stabilization-time=<duration>",
		"How long a new server must be healthy before it votes.")
	for _, usage := range []string{
		"disable-upgrade-migration", "enable-custom-upgrades", "enable-redundancy-zones", "redundancy-zone-tag=<tag>", "upgrade-version-tag=<tag>",
	} {
		f.Unsupported(usage, "it belongs to upstream's enterprise edition")
	}
}

// setIfGiven stores value in setting if the flag was on the command line.
func setIfGiven[T any](c *cli.Call, flag string, setting *T, value T) {
	if c.Flags.Given(flag) {
		*setting = value
	}
}

func (o *autopilotSet) Run(c *cli.Call, _ []string) error {
	config, _, err := c.Client.Operator().AutopilotGetConfiguration(c.Query(""))
	if err != nil {
		return cli.Failf("Error querying for Autopilot configuration: %w", err)
	}
	setIfGiven(c, "cleanup-dead-servers", &config.CleanupDeadServers, o.wanted.CleanupDeadServers)
	setIfGiven(c, "last-contact-threshold", &config.LastContactThreshold, o.wanted.LastContactThreshold)
	setIfGiven(c, "max-trailing-logs", &config.MaxTrailingLogs, o.wanted.MaxTrailingLogs)
	setIfGiven(c, "min-quorum", &config.MinQuorum, uint(o.minQuorum))
	setIfGiven(c, "server-stabilization-time", &config.ServerStabilizationTime, o.wanted.ServerStabilizationTime)

	updated, _, err := c.Client.Operator().AutopilotCASConfiguration(config, c.Write(""))
	if err != nil {
		return cli.Failf("Error setting Autopilot configuration: %w", err)
	} else if !updated {
		return cli.Failf("Someone else changed the configuration meanwhile; try again")
	}
	c.Println("Configuration updated!")
	return nil
}

var autopilotHealthCommand = &cli.Command{
	Name:     "operator autopilot health",
	Synopsis: "Show the health of the servers",
	Help:     "The exit code is 1 unless all are healthy.",
	New:      func() cli.Runner { return new(autopilotHealth) },
}

type autopilotHealth struct{ json bool }

func (o *autopilotHealth) Flags(f *cli.FlagSet) { f.Bool(&o.json, "json", "Print JSON.") }

func (o *autopilotHealth) Run(c *cli.Call, _ []string) error {
	health, _, err := c.Client.Operator().AutopilotServerHealth(c.Query(""))
	// An unhealthy cluster answers 429, with the usual body.
	if reply, ok := errors.AsType[api.UnexpectedResponseError](err); ok && reply.StatusCode() == http.StatusTooManyRequests {
		if json.Unmarshal([]byte(reply.Body()), &health) == nil && health != nil {
			err = nil
		}
	}
	if err != nil {
		return cli.Failf("Error querying Autopilot health: %w", err)
	}
	if o.json {
		text, err := json.Marshal(health)
		if err != nil {
			return err
		}
		c.Println(string(text))
	} else {
		printServerHealth(c, health)
	}
	if !health.Healthy {
		return cli.ExitWith(1, nil)
	}
	return nil
}

func printServerHealth(c *cli.Call, health *api.OperatorHealthReply) {
	table := format.NewTable("ID|Name|Address|SerfStatus|Version|Leader|Voter|Healthy|LastContact|LastTerm|LastIndex|StableSince")
	for _, s := range health.Servers {
		table.Row(s.ID, s.Name, s.Address, s.SerfStatus, s.Version, s.Leader, s.Voter, s.Healthy,
			s.LastContact, s.LastTerm, s.LastIndex, s.StableSince)
	}
	c.Printf("Healthy: %v\nFailureTolerance: %d\nLeader: %s\nVoters:\n\t%s\nServers:\n%s",
		health.Healthy, health.FailureTolerance, health.Leader, strings.Join(health.Voters, "\n\t"), table)
}
