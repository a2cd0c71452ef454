package transfer

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// A source is the cluster to migrate from.
type source struct {
	*reader
	// validate gives the refusals and warnings for a job.
	validate func(context.Context, Ref, *api.Job) ([]Entry, error)
	// notes report what is left out of the inventory.
	notes []Entry
	// policies are the names of all ACL policies.
	policies []string
}

// A kind is one sort of object that is copied.
type kind struct {
	name string
	list func(context.Context, *source) ([]Ref, error)
	// read returns nil for an object that has gone since it was listed.
	read func(context.Context, *source, Ref) (*object, error)
	// path is where the API has an object. Without it, deletions on the source are not reported.
	path func(name string) string
	acl  bool
}

// kinds has each kind after those that it can refer to.
var kinds = []*kind{&namespaces, &nodePools, &schedulerConfig, &policies, &roles, &tokens, &variables, &csiVolumes, &hostVolumes, &jobs}

// An object is one item that was read from the source, with the functions that copy it.
type object struct {
	Ref
	// digest changes when the object does. It reveals no secret.
	digest string
	// notes are what an operator should know. With excluded set, they say why it is not copied.
	notes    []Entry
	excluded bool
	needs    []Ref
	// immutable is set if it is only ever created. Its notes are dropped once the target has it.
	immutable bool
	// job is set for a job that may be copied, and stopped if the source does not run it.
	job     *api.Job
	stopped bool
	// history has a job's versions, newest first.
	history []*api.Job
	// resume is set for a job that the operator wants started, although the target has stopped it.
	resume bool

	// find returns nil if the target has no such object.
	find func(context.Context, *target) (*targetState, error)
	// ready, if set, names a precondition that the target does not meet yet.
	ready func(context.Context, *target) (lacking string, err error)
	// write replaces the target's object, or creates it for nil, and returns its new index.
	write func(context.Context, *target, *targetState) (uint64, error)
}

// A targetState describes the target's object of the same name.
type targetState struct {
	index uint64
	same  bool
	// builtIn is set for a default object that nobody has changed.
	builtIn bool
	// These are for a job. tagged says whether it has holdTag, and startedAt is the index of its last start.
	versions        []*api.Job
	running, tagged bool
	startedAt       uint64
}

func (o *object) note(verdict Verdict, format string, args ...any) {
	o.notes = append(o.notes, o.entry(verdict, format, args...))
}

// exclude keeps the object from being copied, and notes why.
func (o *object) exclude(verdict Verdict, format string, args ...any) *object {
	o.note(verdict, format, args...)
	o.excluded = true
	return o
}

// refuseOn excludes the object if err, the result of admitting it, is not nil.
func (o *object) refuseOn(err error) *object {
	if err != nil {
		o.exclude(Refused, "%v", err)
	}
	return o
}

func digestOf[T any](content T) string { return model.Hash(content)[:16] }

// plainObject describes an object that is read from and written to one API path.
// normalize clears the fields that a server sets, so that both sides can be compared.
func plainObject[T any](ref Ref, path string, value *T, normalize func(T) T) *object {
	o := &object{Ref: ref, digest: digestOf(normalize(*value))}
	o.find = func(ctx context.Context, t *target) (*targetState, error) {
		text, err := get[json.RawMessage](ctx, t.reader, ref.Namespace, path)
		if text == nil {
			return nil, err
		}
		var theirs T
		var stamps struct{ CreateIndex, ModifyIndex uint64 }
		if err := json.Unmarshal(*text, &theirs); err != nil {
			return nil, err
		}
		err = json.Unmarshal(*text, &stamps)
		builtIn := ref == namespaceRef(api.DefaultNamespace) && stamps.CreateIndex == stamps.ModifyIndex
		return &targetState{index: stamps.ModifyIndex, same: digestOf(normalize(theirs)) == o.digest, builtIn: builtIn}, err
	}
	o.write = func(ctx context.Context, t *target, _ *targetState) (uint64, error) {
		return t.put(ctx, ref.Namespace, path, value, nil)
	}
	return o
}

// listNames lists the objects of a kind without namespaces, except those named.
func listNames(ctx context.Context, s *source, kind, path string, except ...string) (refs []Ref, err error) {
	found, err := list[struct{ Name string }](ctx, s.reader, "", path)
	for _, each := range found {
		if !slices.Contains(except, each.Name) {
			refs = append(refs, Ref{Kind: kind, Name: each.Name})
		}
	}
	return refs, err
}

type listedObject struct {
	*kind
	Ref
}

// inventory lists all objects to copy, in order, and adds a note for each that cannot be copied.
func (s *source) inventory(ctx context.Context) (all []listedObject, err error) {
	for _, k := range kinds {
		if k.acl && !s.acls {
			continue
		}
		refs, err := k.list(ctx, s)
		if err != nil {
			return nil, err
		}
		for _, ref := range refs {
			all = append(all, listedObject{k, ref})
		}
	}
	return all, s.listUncopied(ctx)
}

// fetch reads an object. If only this one cannot be read, it is returned as excluded,
// and the run continues.
func (s *source) fetch(ctx context.Context, item listedObject) (*object, error) {
	o, err := item.read(ctx, s, item.Ref)
	if err != nil && !isFatal(err) {
		return (&object{Ref: item.Ref}).exclude(Lost, "%v", err), nil
	}
	return o, err
}
