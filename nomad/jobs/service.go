// Package jobs carries out the operations on jobs and on their deployments,
// evaluations and allocations. On the leader it also advances deployments and
// launches periodic jobs.
package jobs

import (
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
)

// Clients match the text of these errors.
var (
	errJobNotFound     = model.NotFound.Errorf("job not found")
	errJobsAreRejected = model.Unavailable.Errorf("Job registration, dispatch, and scale are disabled by the scheduler configuration")
)

// Config holds the limits on jobs.
type Config struct {
	// Admission lacks MemoryOversubscription, which comes from the state.
	Admission admit.Options
	// MaxSourceBytes is the largest job source that is stored.
	MaxSourceBytes int
	// KeepVersions is how many versions of a job are stored.
	KeepVersions int
	Identities   Identities
	// Implied are the patterns of the constraints that upstream adds to a job.
	Implied []api.Constraint
}

// Service has one method per operation. Writes work on the leader only.
type Service struct {
	core   *core.Core
	config Config
}

// New returns the job service of a server.
func New(c *core.Core, config Config) *Service { return &Service{core: c, config: config} }

// Lead advances deployments and launches periodic jobs until ctx ends.
func (s *Service) Lead(ctx context.Context) {
	core.RunAll(ctx, s.watchDeployments, s.launchPeriodicJobs)
}
