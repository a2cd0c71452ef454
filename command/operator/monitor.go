package operator

import (
	"errors"
	"io"
	"strconv"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
)

var monitorAgentCommand = &cli.Command{
	Name:     "monitor",
	Synopsis: "Follow the log of an agent",
	Help: `It shows what is logged from now on, at any level, whatever the agent's own log_level. Lines
that it cannot take fast enough are dropped and counted.`,
	New: func() cli.Runner { return new(monitorAgent) },
}

type monitorAgent struct {
	level, nodeID, serverID string
	json, location          bool
}

func (o *monitorAgent) Flags(f *cli.FlagSet) {
	f.String(&o.level, "log-level=<level>", "The lowest level to show. Default: info.").
		Completes(cli.CompleteWords("trace", "debug", "info", "warn", "error"))
	f.Bool(&o.location, "log-include-location", "Add the file and line that each record comes from.")
	f.String(&o.nodeID, "node-id=<node>", "Follow this client.").Completes(cli.CompleteIDs(contexts.Nodes))
	f.String(&o.serverID, "server-id=<server>", `Follow the server with this name or ID, or "leader".`)
	f.Bool(&o.json, "json", "Print each record as JSON.")
}

func (o *monitorAgent) Run(c *cli.Call, _ []string) error {
	if o.nodeID != "" {
		node, err := lookup.Node(c, o.nodeID)
		if err != nil {
			return err
		}
		o.nodeID = node.ID
	}
	defer c.CatchInterrupt()()
	q := c.Query("")
	q.Params = map[string]string{
		"log_level": o.level, "node_id": o.nodeID, "server_id": o.serverID,
		"log_json": strconv.FormatBool(o.json), "log_include_location": strconv.FormatBool(o.location),
	}
	frames, failure := c.Client.Agent().Monitor(c.Ctx.Done(), q)
	if frames == nil {
		return cli.Failf("Error starting monitor: %w", <-failure)
	}
	for frame := range frames {
		if _, err := c.Out.Write(frame.Data); err != nil {
			return err
		}
	}
	if c.Ctx.Err() != nil {
		return nil
	}
	if err := <-failure; !errors.Is(err, io.EOF) {
		return cli.Failf("Error monitoring logs: %w", err)
	}
	return nil
}
