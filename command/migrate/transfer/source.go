package transfer

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// A source is the cluster that is being left.
type source struct {
	*reader
	// validate gives the refusals and warnings for a job.
	validate func(context.Context, Ref, *api.Job) ([]Entry, error)
	// notes are about what the lists of objects leave out.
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
	// path is where the API has an object. Without it, nothing is reported as gone.
	path func(name string) string
	acl  bool
}

// kinds has each kind after those that it can refer to.
var kinds = []*kind{&namespaces, &nodePools, &schedulerConfig, &policies, &roles, &tokens, &variables, &csiVolumes, &hostVolumes, &jobs}

// An object is something that was read from the source, and the means to copy it.
type object struct {
	Ref
	// digest changes when the object does. Nothing secret can be guessed from it.
	digest string
	// notes are what an operator should know. With omit set, they say why it is not copied.
	notes    []Entry
	excluded bool
	needs    []Ref
	// immutable is set if it is never updated, and its remarks end when the target has it.
	immutable bool
	// job is set for a job that is a candidate, and stopped if the source does not run it.
	job     *api.Job
	stopped bool

	// find returns nil if the target has no such object.
	find func(context.Context, *target) (*targetState, error)
	// ready, if set, says what the target has yet to get.
	ready func(context.Context, *target) (lacking string, err error)
	// write stores it over a twin, or over nil, and returns its new index.
	write func(context.Context, *target, *targetState) (uint64, error)
}

// A targetState is the target's object of the same name.
type targetState struct {
	index uint64
	same  bool
	// builtIn is set for what a new cluster has, until someone changes it.
	builtIn bool
	// These are for a job.
	started, running, tagged bool
}

func (o *object) note(verdict Verdict, format string, args ...any) {
	o.notes = append(o.notes, o.entry(verdict, format, args...))
}

// exclude keeps the object from being copied.
func (o *object) exclude(verdict Verdict, format string, args ...any) *object {
	o.note(verdict, format, args...)
	o.excluded = true
	return o
}

// refuseOn takes the verdict of the servers' own check.
func (o *object) refuseOn(err error) *object {
	if err != nil {
		o.exclude(Refused, "%v", err)
	}
	return o
}

func digestOf[T any](content T) string { return model.Hash(content)[:16] }

// plainObject is one that is read from a path and written to it. essence leaves
// out what a server sets.
func plainObject[T any](ref Ref, path string, value *T, essence func(T) T) *object {
	o := &object{Ref: ref, digest: digestOf(essence(*value))}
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
		return &targetState{index: stamps.ModifyIndex, same: digestOf(essence(theirs)) == o.digest, builtIn: builtIn}, err
	}
	o.write = func(ctx context.Context, t *target, _ *targetState) (uint64, error) {
		return t.put(ctx, ref.Namespace, path, value, nil)
	}
	return o
}

// listNames lists objects that belong to no namespace, apart from some.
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

// inventory lists all that is to be copied, in order. It puts what cannot be among the remarks.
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

// fetch reads an object. One that the source cannot give is named, and the run goes on.
func (s *source) fetch(ctx context.Context, item listedObject) (*object, error) {
	o, err := item.read(ctx, s, item.Ref)
	if err != nil && !isFatal(err) {
		return (&object{Ref: item.Ref}).exclude(Lost, "%v", err), nil
	}
	return o, err
}
