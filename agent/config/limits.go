package config

import (
	"fmt"
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// Connections is the limits block. 0 means no limit.
type Connections struct {
	HTTPSHandshakeTimeout, RPCHandshakeTimeout  time.Duration
	HTTPMaxConnsPerClient, RPCMaxConnsPerClient int
	HTTPStallTimeout                            time.Duration
	MaxExecSessions                             int
}

func (c *Connections) section() section.Section {
	*c = Connections{
		HTTPSHandshakeTimeout: 5 * time.Second, RPCHandshakeTimeout: 5 * time.Second,
		HTTPMaxConnsPerClient: 100, RPCMaxConnsPerClient: 100, HTTPStallTimeout: 2 * time.Minute, MaxExecSessions: 128,
	}
	return section.Section{Root: schema.Keys{
		"limits": schema.OpenBlock(schema.Keys{
			"https_handshake_timeout":   schema.Override(&c.HTTPSHandshakeTimeout, timeoutOrNone),
			"rpc_handshake_timeout":     schema.Override(&c.RPCHandshakeTimeout, timeoutOrNone),
			"http_stall_timeout":        schema.Override(&c.HTTPStallTimeout, timeoutOrNone),
			"http_max_conns_per_client": schema.Override(&c.HTTPMaxConnsPerClient, schema.Count),
			"max_exec_sessions":         schema.Override(&c.MaxExecSessions, schema.Count),
			"rpc_max_conns_per_client":  schema.Override(&c.RPCMaxConnsPerClient, rpcConnections),
		}),
	}}
}

func timeoutOrNone(s string) (time.Duration, error) {
	if value, err := schema.Duration(s); value == 0 {
		return 0, err
	}
	return schema.DurationAtLeast(time.Millisecond)(s)
}

// rpcConnections refuses a limit too low for raft, which opens several connections between two servers.
func rpcConnections(s string) (int, error) {
	const fewest = 10
	value, err := schema.Count(s)
	if value > 0 && value < fewest {
		return 0, fmt.Errorf("must be 0, for no limit, or at least %d", fewest)
	}
	return value, err
}

func (c *Connections) public() Public {
	return Public{
		"HTTPSHandshakeTimeout": c.HTTPSHandshakeTimeout.String(), "HTTPMaxConnsPerClient": c.HTTPMaxConnsPerClient,
		"RPCHandshakeTimeout": c.RPCHandshakeTimeout.String(), "RPCMaxConnsPerClient": c.RPCMaxConnsPerClient,
		"HTTPStallTimeout": c.HTTPStallTimeout.String(), "MaxExecSessions": c.MaxExecSessions,
	}
}
