package variables

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/variables"
)

const (
	lockAcquire = "lock-acquire"
	lockRelease = "lock-release"
	lockRenew   = "lock-renew"

	maxLockIDBytes = 128
)

// shownVariable is api.Variable, which leaves out Items where there are none.
type shownVariable struct {
	Namespace   string
	Path        string
	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  int64
	ModifyTime  int64
	Items       api.VariableItems `json:",omitempty"`
	Lock        *api.VariableLock `json:",omitempty"`
}

func showVariable(v *model.Variable, items api.VariableItems) *shownVariable {
	shown := &shownVariable{
		Namespace: v.Namespace, Path: v.Path, Items: items,
		CreateIndex: v.CreateIndex, ModifyIndex: v.ModifyIndex,
		CreateTime: v.CreateTime.UnixNano(), ModifyTime: v.ModifyTime.UnixNano(),
	}
	if v.Lock != nil {
		shown.Lock = &api.VariableLock{ID: v.Lock.ID, TTL: v.Lock.TTL.String(), LockDelay: v.Lock.Delay.String()}
	}
	return shown
}

func listVariables(r *httpapi.Request, v *state.View) (any, error) {
	show := func(variable *model.Variable) any { return showToReader(r, variable, nil) }
	return httpapi.Listing[*model.Variable]{
		Position: func(v *model.Variable) httpapi.Position { return httpapi.Position{Namespace: v.Namespace, ID: v.Path} },
		Full:     show,
		Stub:     show,
	}.Page(r, lists.VisibleVariables(r, v, r.Param("prefix")))
}

// showToReader leaves out the lock, whose ID would let a reader act as its holder.
func showToReader(r *httpapi.Request, v *model.Variable, items api.VariableItems) *shownVariable {
	shown := showVariable(v, items)
	if !r.Caller.Management {
		shown.Lock = nil
	}
	return shown
}

func variableKey(r *httpapi.Request) (model.VariableKey, error) {
	if r.ID() == "" {
		return model.VariableKey{}, httpapi.BadRequest("missing variable path")
	}
	return model.VariableKey{Namespace: r.Namespace(), Path: r.ID()}, nil
}

func (d Deps) getVariable(r *httpapi.Request, v *state.View) (any, error) {
	name, err := variableKey(r)
	if err != nil {
		return nil, err
	}
	variable := v.Variable(name)
	if variable == nil {
		return nil, httpapi.NotFound("variable not found")
	}
	items, err := d.Variables.Items(v, variable)
	return showToReader(r, variable, items), err
}

// variableToWrite is variableKey for a write, whose namespace must be a valid name and not "*".
func variableToWrite(r *httpapi.Request) (model.VariableKey, error) {
	name, err := variableKey(r)
	if err != nil {
		return name, err
	}
	if name.Namespace == api.AllNamespacesNamespace {
		return name, httpapi.BadRequest(`can not target wildcard ("*") namespace`)
	}
	return name, httpapi.AsClientError(validate.Namespace(&api.Namespace{Name: name.Namespace}))
}

func variableCheckIndex(r *httpapi.Request) *uint64 {
	if r.Param("cas") == "" {
		return nil
	}
	return new(r.Number("cas"))
}

func lockOperation(r *httpapi.Request) (string, error) {
	given := httpapi.Select(slices.Values([]string{lockAcquire, lockRelease, lockRenew}), r.Query.Has)
	switch {
	case len(given) == 0:
		return "", nil
	case len(given) > 1:
		return "", httpapi.BadRequest("multiple lock operations")
	case r.Param("cas") != "":
		return "", httpapi.BadRequest("CAS can't be used with lock operations")
	}
	return given[0], nil
}

func (d Deps) putVariable(r *httpapi.Request, in *api.Variable) (any, error) {
	r.BodyNamespace = in.Namespace
	name, err := variableToWrite(r)
	if err != nil {
		return nil, err
	}
	operation, err := lockOperation(r)
	if err != nil {
		return nil, err
	}
	write := variables.PutRequest{Key: name, Items: in.Items, CheckIndex: variableCheckIndex(r), LockID: in.LockID()}
	switch {
	case len(write.LockID) > maxLockIDBytes:
		return nil, httpapi.BadRequest("the lock ID is longer than %d bytes", maxLockIDBytes)
	case operation == lockRenew || operation == lockRelease:
		return d.useLock(r, operation, name, in)
	case operation == lockAcquire:
		if write.Acquire, err = parseLock(cmp.Or(in.Lock, &api.VariableLock{})); err != nil {
			return nil, err
		}
	case len(in.Items) == 0:
		return nil, httpapi.BadRequest("variable missing required Items object")
	}
	outcome, err := d.Variables.Put(write)
	if err != nil {
		return d.respondToFailedWrite(r, name, err)
	}
	r.SetIndex(outcome.Index)
	return showVariable(outcome.Variable, in.Items), nil
}

func (d Deps) useLock(r *httpapi.Request, operation string, name model.VariableKey, in *api.Variable) (any, error) {
	var outcome model.Outcome
	var err error
	switch {
	case in.LockID() == "":
		return nil, httpapi.BadRequest("missing lock ID")
	case operation == lockRenew:
		outcome.Variable, err = d.Variables.RenewLock(name, in.LockID())
	case len(in.Items) > 0:
		return nil, httpapi.BadRequest("lock release operation doesn't take variable items")
	default:
		outcome, err = d.Variables.ReleaseLock(name, in.LockID())
	}
	if err != nil {
		return d.respondToFailedWrite(r, name, err)
	}
	r.SetIndex(outcome.Variable.ModifyIndex)
	return showVariable(outcome.Variable, nil), nil
}

func parseLock(in *api.VariableLock) (*model.Lock, error) {
	ttl, err := time.ParseDuration(cmp.Or(in.TTL, "0"))
	if err != nil {
		return nil, httpapi.BadRequest("invalid lock TTL: %v", err)
	}
	delay, err := time.ParseDuration(cmp.Or(in.LockDelay, "0"))
	if err != nil {
		return nil, httpapi.BadRequest("invalid lock delay: %v", err)
	}
	lock := &model.Lock{TTL: cmp.Or(ttl, api.DefaultLockTTL), Delay: cmp.Or(delay, api.DefaultLockDelay)}
	switch {
	case lock.TTL < 0 || lock.Delay < 0:
		return nil, httpapi.BadRequest("Lock delay and TTL must be positive")
	case lock.TTL < model.MinLockTTL || lock.TTL > model.MaxLockTTL:
		return nil, httpapi.BadRequest("TTL must be between 10 seconds and 24 hours")
	}
	return lock, nil
}

func (d Deps) deleteVariable(r *httpapi.Request) (any, error) {
	name, err := variableToWrite(r)
	if err != nil {
		return nil, err
	}
	if _, err := r.IndexOnly(d.Variables.Delete(name, variableCheckIndex(r))); err != nil {
		return d.respondToFailedWrite(r, name, err)
	}
	r.Writer.WriteHeader(http.StatusNoContent)
	return nil, nil
}

// respondToFailedWrite answers a conflict with the current variable, and any other error as it is.
func (d Deps) respondToFailedWrite(r *httpapi.Request, name model.VariableKey, err error) (any, error) {
	conflict, ok := errors.AsType[*model.VariableConflict](err)
	switch {
	case model.KindOf(err) == model.Conflict:
		return nil, httpapi.StatusError(http.StatusConflict, err)
	case !ok:
		return nil, httpapi.AsClientError(err)
	}
	shown := &shownVariable{Namespace: name.Namespace, Path: name.Path}
	if conflict.Current != nil {
		items, err := d.Variables.Items(r.View(), conflict.Current)
		if err != nil {
			return nil, err
		}
		if !r.Caller.MayUseVariable(name, perm.CapRead) {
			items = nil
		}
		shown = showToReader(r, conflict.Current, items)
	}
	r.SetIndex(shown.ModifyIndex)
	return httpapi.WithStatus(http.StatusConflict, shown), nil
}
