package auth

import (
	"strings"

	"github.com/drover/drover/model"
)

// Enabled reports whether this server's configuration or its state turns ACLs on.
func (s *Service) Enabled() bool { return s.config.Enabled || s.core.View().ACLsBootstrapped() }

// Disable undoes the bootstrap. The tokens go with it, since anyone could read their secrets from now on.
func (s *Service) Disable() (model.Outcome, error) {
	if servers := s.core.ServersWithACLs(); len(servers) > 0 {
		// Those would go on asking for a token, and let anyone bootstrap one.
		return model.Outcome{}, model.Invalid.Errorf("first remove acl.enabled from the configuration of these servers, and restart them: %s", strings.Join(servers, ", "))
	}
	outcome, err := s.core.Apply(&model.DeleteACLTokens{Disable: true})
	if err == nil {
		s.core.Logger().Warn("ACLs have been turned off, and every token deleted")
	}
	return outcome, err
}
