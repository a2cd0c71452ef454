// Package telemetry gives an agent's metrics upstream's names, and writes them
// as JSON, for Prometheus and for statsd. It reads them from the state when
// someone asks: nothing runs in between.
package telemetry

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/nomad"
)

// measureTimeout bounds the wait for a driver that hangs. It is half of Prometheus' default scrape timeout.
const measureTimeout = 5 * time.Second

// Collector reads the metrics of one agent.
type Collector struct {
	Config *config.Config
	// Server and Client are nil if the agent lacks the role.
	Server *nomad.Server
	Client *client.Client
	Logger hclog.Logger

	mu   sync.Mutex
	last *Reading
	// freshUntil counts from the end of the last reading, so that those who waited for a slow one share it.
	freshUntil time.Time
}

// Read returns a reading that is at most one collection interval old.
func (c *Collector) Read() *Reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.freshUntil) {
		c.last = c.measure()
		c.freshUntil = time.Now().Add(c.Config.Telemetry.CollectionInterval)
	}
	return c.last
}

func (c *Collector) measure() *Reading {
	r := &Reading{config: &c.Config.Telemetry, host: c.host(), at: time.Now()}
	if c.Server != nil {
		r.addServer(c.Server)
		RecordLibraries(r.config.InMemoryInterval)
		libraries.report(r)
	}
	if c.Client != nil {
		ctx, cancel := context.WithTimeout(context.Background(), measureTimeout)
		defer cancel()
		snapshot, err := c.Client.MetricsSnapshot(ctx, client.MetricsOptions{Host: r.config.PublishNode, Tasks: r.config.PublishAllocations})
		if err != nil {
			c.Logger.Debug("left something out of the metrics", "error", err)
		}
		r.addClient(snapshot)
	}
	r.addRuntime()
	r.finish()
	return r
}

func (c *Collector) host() string {
	switch t := c.Config.Telemetry; {
	case t.UseNodeName:
		return c.Config.NodeName
	case t.DisableHostname:
		return ""
	}
	// Without a name there is no label.
	name, _ := os.Hostname()
	return name
}
