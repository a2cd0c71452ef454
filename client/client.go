// Package client runs the allocations that the servers assign to this node.
package client

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/model"
)

var errNotBuilt = errors.New("the client is not built yet")

// Client is one node.
type Client struct{ config Config }

// Stats is what agent-info shows of a client.
type Stats struct {
	HeartbeatTTL  time.Duration
	LastHeartbeat time.Time
	Allocations   int
}

// LogRequest selects a task's output.
type LogRequest struct {
	AllocID, Task string
	Type          string // stdout or stderr
	Origin        string // start (the default) or end
	Offset        int64
	Follow        bool
}

func New(config Config) (*Client, error) { return &Client{config.withDefaults()}, errNotBuilt }

func (c *Client) NodeID() string                             { return "" }
func (c *Client) Facts() model.NodeFacts                     { return model.NodeFacts{} }
func (c *Client) Stats() Stats                               { return Stats{} }
func (c *Client) Healthy() error                             { return errNotBuilt }
func (c *Client) Shutdown()                                  {}
func (c *Client) DestroyAll(context.Context) error           { return errNotBuilt }
func (c *Client) Drain(context.Context, api.DrainSpec) error { return errNotBuilt }
func (c *Client) Meta() *api.NodeMetaResponse                { return nil }
func (c *Client) Collect(allocID string) error               { return errNotBuilt }
func (c *Client) CollectAll()                                {}

func (c *Client) Restart(ctx context.Context, allocID, task string, allTasks bool) error {
	return errNotBuilt
}

func (c *Client) Signal(ctx context.Context, allocID, task, signal string) error {
	return errNotBuilt
}

func (c *Client) Logs(ctx context.Context, request LogRequest, emit func(*api.StreamFrame) error) error {
	return errNotBuilt
}

func (c *Client) ApplyMeta(ctx context.Context, changes map[string]*string) (*api.NodeMetaResponse, error) {
	return nil, errNotBuilt
}
