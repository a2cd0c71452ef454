package httpapi

import (
	"cmp"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var _ = addRoutes([]route{
	{get, "operator/keyring/keys", leaderOrStale, scopeOperator.allows(capRead, "keyring-read"), withRootKey(reading(listRootKeys))},
	{put, "operator/keyring/rotate?algo&full&publish_time", leader, scopeOperator.allows(capWrite, "keyring-rotate"), rotateRootKey},
	{del, "operator/keyring/key/:id?force", leader, scopeOperator.allows(capWrite, "keyring-delete"), removeRootKey},
})

// withRootKey has the first key made for a caller who expects to find one.
func withRootKey(handle handler) handler {
	return func(r *request) (any, error) {
		if r.Server.Store().View().ActiveRootKey() != nil {
			return handle(r)
		}
		if _, err := r.Server.Keyring.ActiveRootKey(); err != nil && !r.flag("stale") {
			return nil, err
		}
		return handle(r)
	}
}

func showRootKey(key *model.RootKey) *api.RootKeyMeta {
	shown := &api.RootKeyMeta{
		KeyID: key.ID, Algorithm: api.EncryptionAlgorithmAES256GCM, State: key.State,
		CreateTime: key.CreateTime.UnixNano(), CreateIndex: key.CreateIndex, ModifyIndex: key.ModifyIndex,
	}
	if !key.PublishTime.IsZero() {
		shown.PublishTime = key.PublishTime.UnixNano()
	}
	return shown
}

func listRootKeys(r *request, v *state.View) (any, error) {
	show := func(key *model.RootKey) any { return showRootKey(key) }
	return listing[*model.RootKey]{
		position: func(key *model.RootKey) position { return position{id: key.ID} },
		whole:    show,
		stub:     show,
	}.page(r, v.RootKeys())
}

// keyringFlag is flag for a parameter that parseQuery has not checked.
func (r *request) keyringFlag(name string) (bool, error) {
	if _, err := strconv.ParseBool(cmp.Or(r.param(name), "true")); err != nil {
		return false, badRequest("Invalid %s %q: expected true or false", name, r.param(name))
	}
	return r.flag(name), nil
}

func rotateRootKey(r *request) (any, error) {
	if !r.selects("algo", string(api.EncryptionAlgorithmAES256GCM)) {
		return nil, badRequest("Invalid algo %q: the only one is %s", r.param("algo"), api.EncryptionAlgorithmAES256GCM)
	}
	full, err := r.keyringFlag("full")
	if err != nil {
		return nil, err
	}
	nanoseconds, err := strconv.ParseInt(cmp.Or(r.param("publish_time"), "0"), 10, 64)
	if err != nil || nanoseconds < 0 {
		return nil, badRequest("Invalid publish_time %q: expected nanoseconds since 1970", r.param("publish_time"))
	}
	var publishTime time.Time
	if nanoseconds > 0 {
		publishTime = time.Unix(0, nanoseconds).UTC()
	}
	key, err := r.Server.Keyring.RotateRootKey(full, publishTime)
	if err != nil {
		return nil, blameCaller(err)
	}
	r.setIndex(key.CreateIndex)
	return struct {
		written
		Key *api.RootKeyMeta
	}{written{key.CreateIndex}, showRootKey(key)}, nil
}

func removeRootKey(r *request) (any, error) {
	force, err := r.keyringFlag("force")
	if err != nil {
		return nil, err
	}
	outcome, err := r.Server.Keyring.RemoveRootKey(r.id(), force)
	if err != nil {
		return nil, err
	}
	return r.wrote(outcome).written, nil
}
