package command

import (
	"errors"
	"io"
	"strconv"

	"github.com/hashicorp/nomad/api/contexts"
)

var _ = register[monitorAgent](&command{
	name:     "monitor",
	synopsis: "Follow the log of an agent",
	help: `It shows what is logged from now on, at any level, whatever the agent's own log_level. Lines
that it cannot take fast enough are dropped and counted.`,
})

type monitorAgent struct {
	level, nodeID, serverID string
	json, location          bool
}

func (o *monitorAgent) flags(f *flagSet) {
	f.string(&o.level, "log-level=<level>", "The lowest level to show. Default: info.").
		completes(completeWords("trace", "debug", "info", "warn", "error"))
	f.bool(&o.location, "log-include-location", "Add the file and line that each record comes from.")
	f.string(&o.nodeID, "node-id=<node>", "Follow this client.").completes(completeIDs(contexts.Nodes))
	f.string(&o.serverID, "server-id=<server>", `Follow the server with this name or ID, or "leader".`)
	f.bool(&o.json, "json", "Print each record as JSON.")
}

func (o *monitorAgent) run(c *call, _ []string) error {
	if o.nodeID != "" {
		node, err := c.findNode(o.nodeID)
		if err != nil {
			return err
		}
		o.nodeID = node.ID
	}
	defer c.catchInterrupt()()
	q := c.query("")
	q.Params = map[string]string{
		"log_level": o.level, "node_id": o.nodeID, "server_id": o.serverID,
		"log_json": strconv.FormatBool(o.json), "log_include_location": strconv.FormatBool(o.location),
	}
	frames, failure := c.client.Agent().Monitor(c.ctx.Done(), q)
	if frames == nil {
		return failf("Error starting monitor: %w", <-failure)
	}
	for frame := range frames {
		if _, err := c.Out.Write(frame.Data); err != nil {
			return err
		}
	}
	if c.ctx.Err() != nil {
		return nil
	}
	if err := <-failure; !errors.Is(err, io.EOF) {
		return failf("Error monitoring logs: %w", err)
	}
	return nil
}
