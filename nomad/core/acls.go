package core

import (
	"context"
	"sync"
	"sync/atomic"
)

const (
	aclsStayOn = "ACLs were bootstrapped in this cluster, so they stay on without an acl block. " +
		`To turn them off, run "nomad acl disable" with a management token; if none is left, run "nomad acl bootstrap" for the way to a new one`
	aclsMayBeOn = "ACLs may be on in this cluster, and this server has yet to hear from a leader whether they are"
)

// ACLSwitch says whether this server enforces ACLs. Its own configuration can turn them on, but
// not off: once they are bootstrapped, being on is a fact of the cluster.
type ACLSwitch struct {
	core       *Core
	configured bool
	// caughtUp is set once the state has been as new as a leader's.
	caughtUp atomic.Bool

	mu     sync.Mutex
	off    context.Context
	endOff context.CancelFunc
}

// NewACLSwitch takes what the server's configuration says.
func (c *Core) NewACLSwitch(configured bool) *ACLSwitch {
	s := &ACLSwitch{core: c, configured: configured}
	s.off, s.endOff = context.WithCancel(context.Background())
	return s
}

func (s *ACLSwitch) bootstrapped() bool { return s.core.View().ACLsBootstrapped() }

// On asks the leader if this server may have missed a bootstrap. Without an answer, ACLs count as on.
func (s *ACLSwitch) On(ctx context.Context) bool {
	switch {
	case s.configured || s.bootstrapped() || s.core.replica.Access().Waiting():
		return true
	case !s.mayBeBehind():
		return false
	case s.core.catchUp(ctx) != nil:
		return true
	}
	s.caughtUp.Store(true)
	return s.bootstrapped()
}

func (s *ACLSwitch) mayBeBehind() bool {
	access := s.core.replica.Access()
	// A bootstrap takes a leader that is configured for ACLs.
	return !s.caughtUp.Load() && access.HadACLs() || len(access.ConfiguredForACLs()) > 0
}

// Reason tells a caller without a token why one is needed, where no server's configuration shows it. It is empty otherwise.
func (s *ACLSwitch) Reason() string {
	switch access := s.core.replica.Access(); {
	case s.configured || len(access.ConfiguredForACLs()) > 0:
		return ""
	case s.bootstrapped():
		return aclsStayOn
	case s.mayBeBehind():
		return aclsMayBeOn
	}
	return ""
}

// Waiting reports whether this server needs approval to join its cluster.
func (s *ACLSwitch) Waiting() bool { return s.core.replica.Access().Waiting() }

// WhileOff returns a context that ends when ACLs are bootstrapped.
func (s *ACLSwitch) WhileOff() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.off.Err() != nil && !s.bootstrapped() {
		s.off, s.endOff = context.WithCancel(context.Background())
	}
	return s.off
}

// Run follows the state until ctx ends.
func (s *ACLSwitch) Run(ctx context.Context) {
	for !s.configured && ctx.Err() == nil {
		view := s.core.Watch()
		if view.ACLsBootstrapped() {
			s.mu.Lock()
			s.endOff()
			s.mu.Unlock()
			// A later entry of the log may turn them off again. Without a leader, this state is what counts.
			_ = s.core.catchUp(ctx)
			if s.bootstrapped() {
				s.core.logger.Warn("enforcing ACLs, though this server's configuration does not turn them on", "reason", aclsStayOn)
			}
		}
		// The loop looks again in either case.
		_ = view.Wait(ctx)
	}
}

// ServersWithACLs names the servers whose configuration turns ACLs on.
func (c *Core) ServersWithACLs() []string { return c.replica.Access().ConfiguredForACLs() }
