package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/variables"
)

const (
	capDestroy capability = "destroy"

	lockAcquire = "lock-acquire"
	lockRelease = "lock-release"
	lockRenew   = "lock-renew"

	maxLockIDBytes = 128
)

var _ = addRoutes([]route{
	{get, "vars", leaderOrStale, perResult, reading(listVariables)},
	{get, "var/*path", leaderOrStale, scopeVariables.allows(capRead), reading(getVariable)},
	{put, "var/*path?cas&lock-acquire&lock-release&lock-renew", leader, scopeVariables.allows(capWrite), taking(putVariable)},
	{del, "var/*path?cas", leader, scopeVariables.allows(capDestroy), deleteVariable},
})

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

func listVariables(r *request, v *state.View) (any, error) {
	show := func(variable *model.Variable) any { return r.showToReader(variable, nil) }
	return listing[*model.Variable]{
		position: func(v *model.Variable) position { return position{namespace: v.Namespace, id: v.Path} },
		whole:    show,
		stub:     show,
	}.page(r, r.visibleVariables(v, r.param("prefix")))
}

func (r *request) visibleVariables(v *state.View, prefix string) []*model.Variable {
	return keep(v.VariablesByPrefix(r.namespace(), prefix), func(found *model.Variable) bool { return r.caller.mayUseVariable(found.VariableKey, capList) })
}

// showToReader leaves out the lock, whose ID would let a reader act as its holder.
func (r *request) showToReader(v *model.Variable, items api.VariableItems) *shownVariable {
	shown := showVariable(v, items)
	if !r.caller.Management {
		shown.Lock = nil
	}
	return shown
}

func (r *request) variableKey() (model.VariableKey, error) {
	if r.id() == "" {
		return model.VariableKey{}, badRequest("missing variable path")
	}
	return model.VariableKey{Namespace: r.namespace(), Path: r.id()}, nil
}

func getVariable(r *request, v *state.View) (any, error) {
	name, err := r.variableKey()
	if err != nil {
		return nil, err
	}
	variable := v.Variable(name)
	if variable == nil {
		return nil, notFound("variable not found")
	}
	items, err := r.Server.Variables.Items(v, variable)
	return r.showToReader(variable, items), err
}

// variableToWrite is variableKey for a write, which needs a real namespace name.
func (r *request) variableToWrite() (model.VariableKey, error) {
	name, err := r.variableKey()
	if err != nil {
		return name, err
	}
	if name.Namespace == api.AllNamespacesNamespace {
		return name, badRequest(`can not target wildcard ("*") namespace`)
	}
	return name, blameCaller(validate.Namespace(&api.Namespace{Name: name.Namespace}))
}

func (r *request) variableCheckIndex() *uint64 {
	if r.param("cas") == "" {
		return nil
	}
	return new(r.number("cas"))
}

func (r *request) lockOperation() (string, error) {
	given := keep(slices.Values([]string{lockAcquire, lockRelease, lockRenew}), r.query.Has)
	switch {
	case len(given) == 0:
		return "", nil
	case len(given) > 1:
		return "", badRequest("multiple lock operations")
	case r.param("cas") != "":
		return "", badRequest("CAS can't be used with lock operations")
	}
	return given[0], nil
}

func putVariable(r *request, in *api.Variable) (any, error) {
	r.bodyNamespace = in.Namespace
	name, err := r.variableToWrite()
	if err != nil {
		return nil, err
	}
	operation, err := r.lockOperation()
	if err != nil {
		return nil, err
	}
	write := variables.PutRequest{Key: name, Items: in.Items, CheckIndex: r.variableCheckIndex(), LockID: in.LockID()}
	switch {
	case len(write.LockID) > maxLockIDBytes:
		return nil, badRequest("the lock ID is longer than %d bytes", maxLockIDBytes)
	case operation == lockRenew || operation == lockRelease:
		return r.useLock(operation, name, in)
	case operation == lockAcquire:
		if write.Acquire, err = parseLock(cmp.Or(in.Lock, &api.VariableLock{})); err != nil {
			return nil, err
		}
	case len(in.Items) == 0:
		return nil, badRequest("variable missing required Items object")
	}
	outcome, err := r.Server.Variables.Put(write)
	if err != nil {
		return r.refuseVariable(name, err)
	}
	r.setIndex(outcome.Index)
	return showVariable(outcome.Variable, in.Items), nil
}

func (r *request) useLock(operation string, name model.VariableKey, in *api.Variable) (any, error) {
	var outcome model.Outcome
	var err error
	switch {
	case in.LockID() == "":
		return nil, badRequest("missing lock ID")
	case operation == lockRenew:
		outcome.Variable, err = r.Server.Variables.RenewLock(name, in.LockID())
	case len(in.Items) > 0:
		return nil, badRequest("lock release operation doesn't take variable items")
	default:
		outcome, err = r.Server.Variables.ReleaseLock(name, in.LockID())
	}
	if err != nil {
		return r.refuseVariable(name, err)
	}
	r.setIndex(outcome.Variable.ModifyIndex)
	return showVariable(outcome.Variable, nil), nil
}

func parseLock(in *api.VariableLock) (*model.Lock, error) {
	ttl, err := time.ParseDuration(cmp.Or(in.TTL, "0"))
	if err != nil {
		return nil, badRequest("invalid lock TTL: %v", err)
	}
	delay, err := time.ParseDuration(cmp.Or(in.LockDelay, "0"))
	if err != nil {
		return nil, badRequest("invalid lock delay: %v", err)
	}
	lock := &model.Lock{TTL: cmp.Or(ttl, api.DefaultLockTTL), Delay: cmp.Or(delay, api.DefaultLockDelay)}
	switch {
	case lock.TTL < 0 || lock.Delay < 0:
		return nil, badRequest("Lock delay and TTL must be positive")
	case lock.TTL < model.MinLockTTL || lock.TTL > model.MaxLockTTL:
		return nil, badRequest("TTL must be between 10 seconds and 24 hours")
	}
	return lock, nil
}

func deleteVariable(r *request) (any, error) {
	name, err := r.variableToWrite()
	if err != nil {
		return nil, err
	}
	if _, err := r.indexOnly(r.Server.Variables.Delete(name, r.variableCheckIndex())); err != nil {
		return r.refuseVariable(name, err)
	}
	r.w.WriteHeader(http.StatusNoContent)
	return nil, nil
}

// refuseVariable answers a conflict with the variable that is in the way.
func (r *request) refuseVariable(name model.VariableKey, err error) (any, error) {
	conflict, ok := errors.AsType[*model.VariableConflict](err)
	switch {
	case model.KindOf(err) == model.Conflict:
		return nil, &statusError{err, http.StatusConflict}
	case !ok:
		return nil, blameCaller(err)
	}
	shown := &shownVariable{Namespace: name.Namespace, Path: name.Path}
	if conflict.Current != nil {
		items, err := r.Server.Variables.Items(r.Server.Store().View(), conflict.Current)
		if err != nil {
			return nil, err
		}
		if !r.caller.mayUseVariable(name, capRead) {
			items = nil
		}
		shown = r.showToReader(conflict.Current, items)
	}
	r.setIndex(shown.ModifyIndex)
	return withStatus{http.StatusConflict, shown}, nil
}
