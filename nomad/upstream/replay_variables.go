package upstream

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/nomad/api"
)

func putKey(r *replay, e *struct {
	request
	// Releases before 1.9 write the first.
	RootKeyMeta, WrappedRootKeys *rootKey
	Rekey                        bool
}) {
	k := cmp.Or(e.WrappedRootKeys, e.RootKeyMeta)
	if k == nil {
		return
	}
	old := r.keys.get(k.KeyID)
	k.CreateIndex, k.ModifyIndex = r.index, r.index
	if old != nil {
		k.CreateIndex, k.CreateTime = old.CreateIndex, old.CreateTime
		if len(k.WrappedKeys) == 0 {
			k.WrappedKeys = old.WrappedKeys
		}
	}
	if k.State == api.RootKeyStateActive && value(old).State != api.RootKeyStateActive {
		for _, other := range r.keys.rows {
			if e.Rekey && (other.State == api.RootKeyStateActive || other.State == api.RootKeyStateInactive) {
				other.State, other.ModifyIndex = api.RootKeyStateRekeying, r.index
			} else if other.State == api.RootKeyStateActive {
				other.State, other.ModifyIndex = api.RootKeyStateInactive, r.index
			}
		}
	}
	r.keys.put(k)
}

func deleteKey(r *replay, e *struct {
	request
	KeyID string
	Force dropped
}) {
	r.keys.remove(r.keys.get(e.KeyID))
}

func changeVariable(r *replay, e *struct {
	request
	Op  string
	Var variable
}) {
	given := &e.Var
	stored := r.variables.rows[given.key()]
	old := value(stored)
	holder := value(old.Lock).ID
	mayWrite := holder == "" || holder == value(given.Lock).ID
	current := given.ModifyIndex == old.ModifyIndex
	switch e.Op {
	case "set", "cas", "lock-acquire":
		if mayWrite && (current || e.Op != "cas") {
			given.CreateIndex, given.ModifyIndex, given.CreateTime = r.created(old.CreateIndex), r.index, cmp.Or(old.CreateTime, given.CreateTime)
			r.variables.put(given)
		}
	case "delete", "delete-cas":
		if mayWrite && (current || e.Op != "delete-cas") {
			r.variables.remove(stored)
		}
	case "lock-release":
		// The leader names no lock when it frees one that has run out.
		if holder != "" && (mayWrite || given.Lock == nil) {
			stored.Lock, stored.ModifyIndex = nil, r.index
		}
	default:
		r.problems = append(r.problems, fmt.Sprintf("entry %d of the log, %s: its operation %.50q is unknown", r.index, given.describe(), e.Op))
	}
}
