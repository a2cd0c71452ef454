package state

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

var (
	rootKeys = addTable(&table[model.RootKey]{
		name:     "root_keys",
		key:      func(k *model.RootKey) string { return key(k.ID) },
		modified: func(k *model.RootKey) uint64 { return k.ModifyIndex },
	})
	keyUses = addTable(&table[model.KeyUse]{
		name: "root_key_uses",
		key:  func(u *model.KeyUse) string { return key(u.AllocID, u.KeyID) },
		indexes: map[string]func(*model.KeyUse) []string{
			byRootKey: func(u *model.KeyUse) []string { return []string{key(u.KeyID)} },
		},
	})
)

var (
	_ = applies((*write).addRootKey)
	_ = applies((*write).advanceRootKey)
	_ = applies((*write).removeRootKey)
	_ = applies((*write).useRootKey)
	_ = followsAllocs(func(w *write, before, after *model.Allocation) {
		if before != nil && before.MayRun() && (after == nil || !after.MayRun()) {
			w.deleteKeyUses(primary, before.ID)
		}
	})
)

// RootKey returns one key.
func (v *View) RootKey(id string) *model.RootKey { return rootKeys.get(v, key(id)) }

// RootKeys returns every key, by ID.
func (v *View) RootKeys() []*model.RootKey { return slices.Collect(rootKeys.scan(v, primary, "")) }

// ActiveRootKey is nil until something has needed a key.
func (v *View) ActiveRootKey() *model.RootKey {
	for k := range rootKeys.scan(v, primary, "") {
		if k.State == api.RootKeyStateActive {
			return k
		}
	}
	return nil
}

// KeyUse returns what a key has signed for an allocation.
func (v *View) KeyUse(allocID, keyID string) *model.KeyUse {
	return keyUses.get(v, key(allocID, keyID))
}

// RootKeyNeed says why a key may not be removed, or returns nil.
func (v *View) RootKeyNeed(k *model.RootKey, now time.Time, disregardTokens bool) error {
	if k.State == api.RootKeyStateActive {
		return model.Conflict.Errorf("active root key cannot be deleted - call rotate first")
	}
	for variable := range v.VariablesSealedBy(k.ID) {
		return model.Conflict.Errorf("root key in use, cannot delete: it encrypts the variable %q in namespace %q", variable.Path, variable.Namespace)
	}
	for use := range keyUses.scan(v, byRootKey, key(k.ID)) {
		if !disregardTokens && now.Sub(k.StateTime) < use.Lifetime {
			return model.Conflict.Errorf("root key in use, cannot delete: it signed an identity of allocation %s", model.ShortID(use.AllocID))
		}
	}
	return nil
}

// requireActiveKey is what keeps anything from being stored without its key.
func (w *write) requireActiveKey(id string) error {
	if k := w.RootKey(id); k == nil || k.State != api.RootKeyStateActive {
		return model.ErrKeyRotated
	}
	return nil
}

func (w *write) setKeyState(stored *model.RootKey, state api.RootKeyState) {
	k := edit(stored)
	if k.State == api.RootKeyStateActive || state == api.RootKeyStateActive {
		k.StateTime = w.now
	}
	k.State, k.ModifyIndex = state, w.index
	rootKeys.put(w, k)
}

func (w *write) activateKey(k *model.RootKey) {
	if active := w.ActiveRootKey(); active != nil {
		w.setKeyState(active, api.RootKeyStateInactive)
	}
	w.setKeyState(k, api.RootKeyStateActive)
}

func (w *write) addRootKey(cmd *model.AddRootKey) error {
	if cmd.First && w.ActiveRootKey() != nil {
		return nil
	}
	k := &cmd.Key
	k.CreateIndex, k.CreateTime = w.index, w.now
	if !k.PublishTime.IsZero() {
		w.setKeyState(k, api.RootKeyStatePrepublished)
		return nil
	}
	w.activateKey(k)
	for _, old := range w.RootKeys() {
		if cmd.Rekey && old.State == api.RootKeyStateInactive {
			w.setKeyState(old, api.RootKeyStateRekeying)
		}
	}
	return nil
}

func (w *write) advanceRootKey(cmd *model.AdvanceRootKey) error {
	switch k := w.RootKey(cmd.ID); {
	case k == nil || k.State != cmd.From:
		return model.Stale.Errorf("root key %s is no longer %s", cmd.ID, cmd.From)
	case k.State == api.RootKeyStatePrepublished:
		w.activateKey(k)
	case k.State == api.RootKeyStateRekeying:
		w.setKeyState(k, api.RootKeyStateInactive)
	}
	return nil
}

func (w *write) removeRootKey(cmd *model.RemoveRootKey) error {
	k := w.RootKey(cmd.ID)
	if k == nil {
		return model.NotFound.Errorf("root key not found")
	}
	if err := w.RootKeyNeed(k, w.now, cmd.Force); err != nil {
		return err
	}
	w.deleteKeyUses(byRootKey, k.ID)
	rootKeys.delete(w, k)
	return nil
}

func (w *write) deleteKeyUses(index, id string) {
	for _, use := range slices.Collect(keyUses.scan(w.View, index, key(id))) {
		keyUses.delete(w, use)
	}
}

func (w *write) useRootKey(cmd *model.UseRootKey) error {
	use := cmd.Use
	if err := w.requireActiveKey(use.KeyID); err != nil {
		return err
	}
	if alloc := w.Alloc(use.AllocID); alloc == nil || !alloc.MayRun() {
		return model.Denied.Errorf("allocation %s has ended", model.ShortID(use.AllocID))
	}
	if stored := w.KeyUse(use.AllocID, use.KeyID); stored == nil || stored.Lifetime < use.Lifetime {
		keyUses.put(w, &use)
	}
	return nil
}
