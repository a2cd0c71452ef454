package state

import (
	"cmp"
	"iter"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

const (
	byRootKey    = "root_key"
	statusLocked = "locked"
)

func variableKey(k model.VariableKey) string { return key(k.Namespace, k.Path) }

var variables = &table.Table[model.Variable]{
	Name:     "variables",
	Key:      func(v *model.Variable) string { return variableKey(v.VariableKey) },
	Modified: func(v *model.Variable) uint64 { return v.ModifyIndex },
	Indexes: map[string]func(*model.Variable) []string{
		byStatus: func(v *model.Variable) []string { return keyIf(v.Lock != nil, statusLocked) },
		byRootKey: func(v *model.Variable) []string {
			if v.Sealed == nil {
				return nil
			}
			return []string{key(v.Sealed.KeyID)}
		},
	},
}

// Variable returns one variable.
func (v *View) Variable(k model.VariableKey) *model.Variable {
	return variables.Get(v.txn, variableKey(k))
}

// VariablesByPrefix yields the variables whose path has the prefix, by namespace
// and path. The namespace may be api.AllNamespacesNamespace.
func (v *View) VariablesByPrefix(namespace, prefix string) iter.Seq[*model.Variable] {
	if namespace != api.AllNamespacesNamespace {
		return variables.Scan(v.txn, primary, key(namespace)+prefix)
	}
	return func(yield func(*model.Variable) bool) {
		for variable := range variables.Scan(v.txn, primary, "") {
			if strings.HasPrefix(variable.Path, prefix) && !yield(variable) {
				return
			}
		}
	}
}

// LockedVariables yields the variables that have a lock.
func (v *View) LockedVariables() iter.Seq[*model.Variable] {
	return variables.Scan(v.txn, byStatus, key(statusLocked))
}

// VariablesSealedBy yields the variables that need a root key.
func (v *View) VariablesSealedBy(keyID string) iter.Seq[*model.Variable] {
	return variables.Scan(v.txn, byRootKey, key(keyID))
}

// mayChange applies the lock and the check index to a variable, which may be nil.
func mayChange(stored *model.Variable, lockID string, checkIndex *uint64) error {
	var index uint64
	if stored != nil {
		index = stored.ModifyIndex
	}
	switch {
	case checkIndex != nil && *checkIndex != index:
		return &model.VariableConflict{Current: stored}
	case stored != nil && stored.Lock != nil && stored.Lock.ID != lockID:
		return &model.VariableConflict{}
	}
	return nil
}

func putVariable(w *write, cmd *model.PutVariable) error {
	stored := w.Variable(cmd.VariableKey)
	if err := mayChange(stored, cmd.LockID, cmd.CheckIndex); err != nil {
		return err
	}
	variable := edit(cmp.Or(stored, &model.Variable{VariableKey: cmd.VariableKey, CreateIndex: w.index, CreateTime: w.now}))
	if cmd.Sealed != nil {
		if err := requireActiveKey(w, cmd.Sealed.KeyID); err != nil {
			return err
		}
		variable.Sealed = cmd.Sealed
	}
	switch {
	case cmd.Acquire != nil:
		variable.Lock = &model.Lock{ID: cmp.Or(cmd.LockID, w.newID()), TTL: cmd.Acquire.TTL, Delay: cmd.Acquire.Delay, Index: w.index}
	case cmd.LockID != "" && variable.Lock == nil:
		return model.Invalid.Errorf("variable should not contain lock definition: it is not locked")
	}
	variable.ModifyIndex, variable.ModifyTime = w.index, w.now
	variables.Put(w.txn, variable)
	w.outcome.Variable = variable
	return nil
}

func deleteVariable(w *write, cmd *model.DeleteVariable) error {
	stored := w.Variable(cmd.VariableKey)
	if err := mayChange(stored, "", cmd.CheckIndex); err != nil || stored == nil {
		return err
	}
	variables.Delete(w.txn, stored)
	return nil
}

func releaseLock(w *write, cmd *model.ReleaseLock) error {
	stored := w.Variable(cmd.VariableKey)
	switch {
	case stored == nil:
		return model.ErrNoVariable
	case stored.Lock == nil:
		return model.ErrNoLock
	case stored.Lock.ID != cmd.LockID:
		return &model.VariableConflict{}
	case cmd.LockIndex != 0 && cmd.LockIndex != stored.Lock.Index:
		return model.Stale.Errorf("the lock was acquired again")
	}
	variable := edit(stored)
	variable.Lock, variable.ModifyIndex = nil, w.index
	variables.Put(w.txn, variable)
	w.outcome.Variable = variable
	return nil
}

func resealVariables(w *write, cmd *model.ResealVariables) error {
	for _, each := range cmd.Variables {
		if err := requireActiveKey(w, each.Sealed.KeyID); err != nil {
			return err
		}
		if stored := w.Variable(each.VariableKey); stored != nil && stored.ModifyIndex == each.ModifyIndex {
			variable := edit(stored)
			variable.Sealed = each.Sealed
			variables.Put(w.txn, variable)
		}
	}
	for _, each := range cmd.CSISecrets {
		if err := resealCSISecrets(w, each); err != nil {
			return err
		}
	}
	return nil
}

func checkNoVariables(v *View, namespace string) error {
	for variable := range v.VariablesByPrefix(namespace, "") {
		return model.Conflict.Errorf("namespace %q has variables, such as %q", namespace, variable.Path)
	}
	return nil
}
