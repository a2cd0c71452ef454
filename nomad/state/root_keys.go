package state

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

var (
	rootKeys = &table.Table[model.RootKey]{
		Name:     "root_keys",
		Key:      func(k *model.RootKey) string { return key(k.ID) },
		Modified: func(k *model.RootKey) uint64 { return k.ModifyIndex },
	}
	keyUses = &table.Table[model.KeyUse]{
		Name: "root_key_uses",
		Key:  func(u *model.KeyUse) string { return key(u.AllocID, u.KeyID) },
		Indexes: map[string]func(*model.KeyUse) []string{
			byRootKey: func(u *model.KeyUse) []string { return []string{key(u.KeyID)} },
		},
	}
)

// RootKey returns one key.
func (v *View) RootKey(id string) *model.RootKey { return rootKeys.Get(v.txn, key(id)) }

// RootKeys returns every key, by ID.
func (v *View) RootKeys() []*model.RootKey { return slices.Collect(rootKeys.Scan(v.txn, primary, "")) }

// ActiveRootKey is nil until something has needed a key.
func (v *View) ActiveRootKey() *model.RootKey {
	for k := range rootKeys.Scan(v.txn, primary, "") {
		if k.State == api.RootKeyStateActive {
			return k
		}
	}
	return nil
}

// KeyUse returns what a key has signed for an allocation.
func (v *View) KeyUse(allocID, keyID string) *model.KeyUse {
	return keyUses.Get(v.txn, key(allocID, keyID))
}

// RootKeyNeed says why a key may not be removed, or returns nil.
func (v *View) RootKeyNeed(k *model.RootKey, now time.Time, disregardTokens bool) error {
	if k.State == api.RootKeyStateActive {
		return model.Conflict.Errorf("active root key cannot be deleted - call rotate first")
	}
	for variable := range v.VariablesSealedBy(k.ID) {
		return model.Conflict.Errorf("root key in use, cannot delete: it encrypts the variable %q in namespace %q", variable.Path, variable.Namespace)
	}
	if err := checkNoCSISecrets(v, k.ID); err != nil {
		return err
	}
	for use := range keyUses.Scan(v.txn, byRootKey, key(k.ID)) {
		if !disregardTokens && now.Sub(k.StateTime) < use.Lifetime {
			return model.Conflict.Errorf("root key in use, cannot delete: it signed an identity of allocation %s", model.ShortID(use.AllocID))
		}
	}
	return nil
}

// requireActiveKey is what keeps anything from being stored without its key.
func requireActiveKey(w *write, id string) error {
	if k := w.RootKey(id); k == nil || k.State != api.RootKeyStateActive {
		return model.ErrKeyRotated
	}
	return nil
}

func setKeyState(w *write, stored *model.RootKey, state api.RootKeyState) {
	k := edit(stored)
	if k.State == api.RootKeyStateActive || state == api.RootKeyStateActive {
		k.StateTime = w.now
	}
	k.State, k.ModifyIndex = state, w.index
	rootKeys.Put(w.txn, k)
}

func activateKey(w *write, k *model.RootKey) {
	if active := w.ActiveRootKey(); active != nil {
		setKeyState(w, active, api.RootKeyStateInactive)
	}
	setKeyState(w, k, api.RootKeyStateActive)
}

func addRootKey(w *write, cmd *model.AddRootKey) error {
	if cmd.First && w.ActiveRootKey() != nil {
		return nil
	}
	k := &cmd.Key
	k.CreateIndex, k.CreateTime = w.index, w.now
	if !k.PublishTime.IsZero() {
		setKeyState(w, k, api.RootKeyStatePrepublished)
		return nil
	}
	activateKey(w, k)
	for _, old := range w.RootKeys() {
		if cmd.Rekey && old.State == api.RootKeyStateInactive {
			setKeyState(w, old, api.RootKeyStateRekeying)
		}
	}
	return nil
}

func advanceRootKey(w *write, cmd *model.AdvanceRootKey) error {
	switch k := w.RootKey(cmd.ID); {
	case k == nil || k.State != cmd.From:
		return model.Stale.Errorf("root key %s is no longer %s", cmd.ID, cmd.From)
	case k.State == api.RootKeyStatePrepublished:
		activateKey(w, k)
	case k.State == api.RootKeyStateRekeying:
		setKeyState(w, k, api.RootKeyStateInactive)
	}
	return nil
}

func removeRootKey(w *write, cmd *model.RemoveRootKey) error {
	k := w.RootKey(cmd.ID)
	if k == nil {
		return model.NotFound.Errorf("root key not found")
	}
	if err := w.RootKeyNeed(k, w.now, cmd.Force); err != nil {
		return err
	}
	deleteKeyUses(w, byRootKey, k.ID)
	rootKeys.Delete(w.txn, k)
	return nil
}

func deleteKeyUses(w *write, index, id string) {
	for _, use := range slices.Collect(keyUses.Scan(w.txn, index, key(id))) {
		keyUses.Delete(w.txn, use)
	}
}

func useRootKey(w *write, cmd *model.UseRootKey) error {
	use := cmd.Use
	if err := requireActiveKey(w, use.KeyID); err != nil {
		return err
	}
	if alloc := w.Alloc(use.AllocID); alloc == nil || !alloc.MayRun() {
		return model.Denied.Errorf("allocation %s has ended", model.ShortID(use.AllocID))
	}
	if stored := w.KeyUse(use.AllocID, use.KeyID); stored == nil || stored.Lifetime < use.Lifetime {
		keyUses.Put(w.txn, &use)
	}
	return nil
}

// keyUsesFollowAlloc lets go of the keys of an allocation that can no longer run.
func keyUsesFollowAlloc(w *write, before, after *model.Allocation) {
	if before != nil && before.MayRun() && (after == nil || !after.MayRun()) {
		deleteKeyUses(w, primary, before.ID)
	}
}
