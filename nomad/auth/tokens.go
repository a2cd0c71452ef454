package auth

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const (
	// bootstrapResetFile is in the leader's data directory.
	bootstrapResetFile = "acl-bootstrap-reset"
	oneTimeTokenTTL    = 10 * time.Minute
	// tokensPerDelete keeps each raft entry small.
	tokensPerDelete = 2000
)

// CollectExpiredTokens deletes every expired token, without waiting for KeepExpired.
func (s *Service) CollectExpiredTokens() error {
	_, err := s.collectTokens(s.core.View(), time.Now(), 0)
	return err
}

func (s *Service) collectTokens(view *state.View, now time.Time, keep time.Duration) (next time.Time, err error) {
	var due []string
	for token := range view.ACLTokensByExpiry() {
		if end := token.Expires.Add(keep); end.After(now) {
			next = end
			break
		}
		due = append(due, token.AccessorID)
	}
	var commands []model.Command
	for ids := range slices.Chunk(due, tokensPerDelete) {
		commands = append(commands, &model.DeleteACLTokens{AccessorIDs: ids})
	}
	return next, s.core.ApplyAll(commands)
}

func randomID() string {
	var raw [16]byte
	_, _ = rand.Read(raw[:]) // It never fails.
	return model.FormatID(raw)
}

// Bootstrap makes the first management token, with the given secret if there is one.
func (s *Service) Bootstrap(secret string) (*model.ACLToken, error) {
	if secret != "" && !model.IsUUID(secret) {
		return nil, model.Invalid.Errorf("invalid acl token: a bootstrap secret must be a UUID")
	}
	reset, err := s.bootstrapResetIndex()
	if err != nil {
		return nil, err
	}
	// Anyone may ask, so a refusal must not cost a raft entry.
	if err := s.core.View().CheckBootstrap(reset); err != nil {
		return nil, err
	}
	token := model.ACLToken{SecretID: secret, Name: "Bootstrap Token", Type: model.ManagementToken, Global: true, CreateTime: time.Now().UTC()}
	return s.storeToken(&model.CreateACLToken{Token: token, Bootstrap: true, ResetIndex: reset})
}

func (s *Service) bootstrapResetIndex() (uint64, error) {
	if s.config.DataDir == "" {
		return 0, nil
	}
	text, err := textfile.Read(filepath.Join(s.config.DataDir, bootstrapResetFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	index, parseErr := strconv.ParseUint(strings.Trim(string(text), " \t\r\n"), 10, 64)
	if err != nil || parseErr != nil {
		return 0, model.Invalid.Errorf("the leader's file %s must be readable, and hold only the reset index", bootstrapResetFile)
	}
	return index, nil
}

func (s *Service) storeToken(cmd *model.CreateACLToken) (*model.ACLToken, error) {
	cmd.Token.AccessorID, cmd.Token.SecretID = cmp.Or(cmd.Token.AccessorID, randomID()), cmp.Or(cmd.Token.SecretID, randomID())
	if _, err := s.core.Apply(cmd); err != nil {
		return nil, err
	}
	return requireStored(s.core.View().ACLToken(cmd.Token.AccessorID))
}

// PutToken makes a token, or changes the one with its accessor. A new token keeps
// its accessor and secret if both are given, and then its times too. It returns the token as stored.
func (s *Service) PutToken(in *api.ACLToken) (*model.ACLToken, error) {
	view := s.core.View()
	roles, err := checkToken(view, in)
	if err != nil {
		return nil, err
	}
	if stored := view.ACLToken(in.AccessorID); stored != nil {
		if err := checkTokenUpdate(stored, in); err != nil {
			return nil, err
		}
		if _, err := s.core.Apply(&model.UpdateACLToken{AccessorID: in.AccessorID, Name: in.Name, Type: in.Type, Policies: in.Policies, RoleIDs: roles}); err != nil {
			return nil, err
		}
		return requireStored(s.core.View().ACLToken(in.AccessorID))
	}
	if err := checkGivenIDs(in); err != nil {
		return nil, err
	}
	token := model.ACLToken{
		AccessorID: in.AccessorID, SecretID: in.SecretID,
		Name: in.Name, Type: in.Type, Policies: in.Policies, RoleIDs: roles, Global: in.Global,
		CreateTime: time.Now().UTC(), TTL: in.ExpirationTTL,
	}
	if token.Expires, err = s.config.expiry(in, token.CreateTime); err != nil {
		return nil, err
	}
	if in.AccessorID != "" && !in.CreateTime.IsZero() {
		token.CreateTime = in.CreateTime.UTC()
	}
	return s.storeToken(&model.CreateACLToken{Token: token})
}

// DeleteToken revokes a token.
func (s *Service) DeleteToken(accessorID string) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteACLTokens{AccessorIDs: []string{accessorID}})
}

// checkToken returns the IDs of the token's roles.
func checkToken(view *state.View, in *api.ACLToken) (roles []string, err error) {
	if err := validate.ACLToken(in); err != nil {
		return nil, err
	}
	for _, link := range in.Roles {
		link = cmp.Or(link, &api.ACLTokenRoleLink{})
		role := view.ACLRole(link.ID)
		if link.ID == "" {
			role = view.ACLRoleByName(link.Name)
		}
		if role == nil {
			return nil, model.Invalid.Errorf("cannot find role %.140s", cmp.Or(link.ID, link.Name))
		}
		if !slices.Contains(roles, role.ID) {
			roles = append(roles, role.ID)
		}
	}
	return roles, nil
}

func checkGivenIDs(in *api.ACLToken) error {
	switch {
	case in.AccessorID == "" && in.SecretID == "":
		return nil
	case in.SecretID == "":
		return model.Invalid.Errorf("cannot find token: none has this accessor ID")
	case !model.IsUUID(in.AccessorID) || !model.IsUUID(in.SecretID) || strings.EqualFold(in.AccessorID, in.SecretID):
		return model.Invalid.Errorf("a new token's AccessorID and SecretID must be two different UUIDs, or both be left out")
	}
	return nil
}

func checkTokenUpdate(stored *model.ACLToken, in *api.ACLToken) error {
	switch {
	case in.Global != stored.Global:
		return model.Invalid.Errorf("cannot toggle global mode")
	case in.ExpirationTTL != 0 && in.ExpirationTTL != stored.TTL:
		return model.Invalid.Errorf("cannot update expiration TTL")
	case in.ExpirationTime != nil && !in.ExpirationTime.Equal(stored.Expires):
		return model.Invalid.Errorf("cannot update expiration time")
	case in.SecretID != "" && model.Hash(in.SecretID) != model.Hash(stored.SecretID):
		return model.Invalid.Errorf("cannot update the secret ID")
	}
	return nil
}

func (c Config) expiry(in *api.ACLToken, now time.Time) (time.Time, error) {
	life := in.ExpirationTTL
	if at := in.ExpirationTime; at != nil && !at.IsZero() {
		// A token from another cluster has both, and was held to that cluster's bounds.
		if in.AccessorID != "" {
			c.MinTTL, c.MaxTTL = 0, math.MaxInt64
		} else if life != 0 {
			return time.Time{}, model.Invalid.Errorf("give a token either an ExpirationTTL or an ExpirationTime")
		}
		life = at.Sub(now)
	} else if life == 0 {
		return time.Time{}, nil
	}
	switch {
	case life < c.MinTTL:
		return time.Time{}, model.Invalid.Errorf("expiration time cannot be less than %s in the future (was %s)", c.MinTTL, life)
	case life > c.MaxTTL:
		return time.Time{}, model.Invalid.Errorf("expiration time cannot be more than %s in the future (was %s)", c.MaxTTL, life)
	}
	return now.Add(life), nil
}

// IssueOneTimeToken replaces the one-time token of an ACL token.
func (s *Service) IssueOneTimeToken(accessorID string) (*api.OneTimeToken, error) {
	// Anyone may ask, so a refusal must not cost a raft entry.
	if s.core.View().ACLToken(accessorID) == nil {
		return nil, model.ErrDenied
	}
	issued := &api.OneTimeToken{OneTimeSecretID: randomID(), AccessorID: accessorID, ExpiresAt: time.Now().UTC().Add(oneTimeTokenTTL)}
	outcome, err := s.core.Apply(&model.PutOneTimeToken{
		Token: model.OneTimeToken{SecretHash: model.Hash(issued.OneTimeSecretID), AccessorID: accessorID, Expires: issued.ExpiresAt},
	})
	issued.CreateIndex, issued.ModifyIndex = outcome.Index, outcome.Index
	return issued, err
}

// ExchangeOneTimeToken spends a one-time token, and returns the ACL token that made it.
func (s *Service) ExchangeOneTimeToken(secret string) (*model.ACLToken, model.Outcome, error) {
	view := s.core.View()
	once := view.OneTimeToken(model.Hash(secret))
	if once == nil || !time.Now().Before(once.Expires) {
		return nil, model.Outcome{}, model.ErrDenied
	}
	token := view.ACLToken(once.AccessorID)
	if token.Expired(time.Now()) {
		return nil, model.Outcome{}, model.ErrDenied
	}
	outcome, err := s.core.Apply(&model.SpendOneTimeToken{SecretHash: once.SecretHash})
	return token, outcome, err
}
