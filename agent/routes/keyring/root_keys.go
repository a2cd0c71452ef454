package keyring

import (
	"cmp"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// withRootKey creates the cluster's first key, if there is none, before the handler runs.
func (d Deps) withRootKey(handle httpapi.HandlerFunc) httpapi.HandlerFunc {
	return func(r *httpapi.Request) (any, error) {
		if r.View().ActiveRootKey() != nil {
			return handle(r)
		}
		if _, err := d.Keyring.ActiveRootKey(); err != nil && !r.Flag("stale") {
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

func listRootKeys(r *httpapi.Request, v *state.View) (any, error) {
	show := func(key *model.RootKey) any { return showRootKey(key) }
	return httpapi.Listing[*model.RootKey]{
		Position: func(key *model.RootKey) httpapi.Position { return httpapi.Position{ID: key.ID} },
		Full:     show,
		Stub:     show,
	}.Page(r, v.RootKeys())
}

// keyringFlag is like Request.Flag, for a parameter that the framework has not validated.
func keyringFlag(r *httpapi.Request, name string) (bool, error) {
	if _, err := strconv.ParseBool(cmp.Or(r.Param(name), "true")); err != nil {
		return false, httpapi.BadRequest("Invalid %s %q: expected true or false", name, r.Param(name))
	}
	return r.Flag(name), nil
}

func (d Deps) rotateRootKey(r *httpapi.Request) (any, error) {
	if !r.Matches("algo", string(api.EncryptionAlgorithmAES256GCM)) {
		return nil, httpapi.BadRequest("Invalid algo %q: the only one is %s", r.Param("algo"), api.EncryptionAlgorithmAES256GCM)
	}
	full, err := keyringFlag(r, "full")
	if err != nil {
		return nil, err
	}
	nanoseconds, err := strconv.ParseInt(cmp.Or(r.Param("publish_time"), "0"), 10, 64)
	if err != nil || nanoseconds < 0 {
		return nil, httpapi.BadRequest("Invalid publish_time %q: expected nanoseconds since 1970", r.Param("publish_time"))
	}
	var publishTime time.Time
	if nanoseconds > 0 {
		publishTime = time.Unix(0, nanoseconds).UTC()
	}
	key, err := d.Keyring.RotateRootKey(full, publishTime)
	if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	r.SetIndex(key.CreateIndex)
	return struct {
		httpapi.Written
		Key *api.RootKeyMeta
	}{httpapi.Written{Index: key.CreateIndex}, showRootKey(key)}, nil
}

func (d Deps) removeRootKey(r *httpapi.Request) (any, error) {
	force, err := keyringFlag(r, "force")
	if err != nil {
		return nil, err
	}
	outcome, err := d.Keyring.RemoveRootKey(r.ID(), force)
	if err != nil {
		return nil, err
	}
	return r.Wrote(outcome).Written, nil
}
