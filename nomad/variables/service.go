// Package variables stores encrypted variables, and times the locks on them.
package variables

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
)

// Sealer encrypts and decrypts the items of variables.
type Sealer interface {
	// Seal encrypts items and passes them to commit, again if a key rotation makes commit fail.
	Seal(name model.VariableKey, items api.VariableItems, commit func(*model.Sealed) error) error
	// Open decrypts a variable that was read from view.
	Open(view *state.View, variable *model.Variable) (api.VariableItems, error)
}

// Service has one method per operation. Writes work on the leader only.
type Service struct {
	core  *core.Core
	keys  Sealer
	locks lockTimers
}

// New returns the variable service of a server.
func New(c *core.Core, keys Sealer) *Service { return &Service{core: c, keys: keys} }

// PutRequest creates or replaces a variable.
type PutRequest struct {
	Key   model.VariableKey
	Items api.VariableItems
	// CheckIndex, if set, is the ModifyIndex that the variable must have.
	CheckIndex *uint64
	// LockID must be that of the variable's lock, if it has one.
	LockID string
	// Acquire, if set, also locks the variable.
	Acquire *model.Lock
}

// Put encrypts the items, if there are any, and stores the variable.
func (s *Service) Put(request PutRequest) (outcome model.Outcome, err error) {
	if err := model.CheckVariablePath(request.Key.Path); err != nil {
		return outcome, err
	}
	size := 0
	for name, value := range request.Items {
		size += len(name) + len(value)
	}
	if size > model.MaxVariableBytes {
		return outcome, model.Invalid.Errorf("variables are limited to 64KiB in total size, and this one has %d bytes", size)
	}
	cmd := &model.PutVariable{VariableKey: request.Key, CheckIndex: request.CheckIndex, LockID: request.LockID, Acquire: request.Acquire}
	if len(request.Items) == 0 {
		return s.core.Apply(cmd)
	}
	err = s.keys.Seal(request.Key, request.Items, func(sealed *model.Sealed) (err error) {
		cmd.Sealed = sealed
		outcome, err = s.core.Apply(cmd)
		return err
	})
	return outcome, err
}

// Items decrypts a variable that was read from view. It works on every server.
func (s *Service) Items(view *state.View, variable *model.Variable) (api.VariableItems, error) {
	return s.keys.Open(view, variable)
}

// Delete removes a variable. If checkIndex is set, it must be the variable's ModifyIndex.
func (s *Service) Delete(name model.VariableKey, checkIndex *uint64) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteVariable{VariableKey: name, CheckIndex: checkIndex})
}
