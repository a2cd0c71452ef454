// Package admin manages what belongs to the cluster as a whole: namespaces, node
// pools, the scheduler's and autopilot's settings, and garbage collection.
package admin

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
)

// Config holds the settings for garbage collection, and those of a new cluster.
type Config struct {
	GCInterval time.Duration
	Retention  control.Retention
	// Scheduler and Autopilot are the initial settings. A cluster that has its own ignores them.
	Scheduler api.SchedulerConfiguration
	Autopilot api.AutopilotConfiguration
}

// Service has one method per operation. It works on the leader only.
type Service struct {
	core   *core.Core
	config Config
}

// New returns the admin service of a server.
func New(c *core.Core, config Config) *Service { return &Service{core: c, config: config} }
