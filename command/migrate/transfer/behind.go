package transfer

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/ptr"
)

// jobsLeftBehind names the source's jobs that a release of all would otherwise pass over, since no import has copied them.
func (r *releaser) jobsLeftBehind(ctx context.Context) (entries []Entry, err error) {
	if r.source == nil || r.named() {
		return nil, nil
	}
	stubs, err := list[api.JobListStub](ctx, r.source.reader, r.Namespace, "jobs")
	for _, stub := range stubs {
		ref := Ref{kindJob, stub.Namespace, stub.ID}
		if stub.ParentID != "" || r.ledger.find(ref) != nil {
			continue
		}
		o, err := r.source.fetch(ctx, listedObject{&jobs, ref})
		if err != nil {
			return entries, err
		}
		if o == nil || slices.ContainsFunc(o.notes, func(e Entry) bool { return e.Verdict == Skipped }) {
			continue
		}
		theirs, err := r.target.versions(ctx, ref)
		switch {
		case err != nil:
			return entries, err
		case len(theirs) > 0 && isStarted(theirs[0]):
		case o.excluded:
			entries = append(entries, ref.entry(Warning, "it stays behind, since the import cannot copy it"))
		default:
			entries = append(entries, ref.entry(Waiting, "it has not been imported; import again"))
		}
	}
	return entries, err
}

// staleVariables lists the source's variables that are new or have changed since they were copied.
func (r *releaser) staleVariables(ctx context.Context, namespace, prefix string) (refs []Ref, err error) {
	stubs, err := list[api.VariableMetadata](ctx, r.source.reader, namespace, "vars?prefix="+url.QueryEscape(prefix))
	for _, stub := range stubs {
		ref := Ref{kindVariable, stub.Namespace, stub.Path}
		if stub.Namespace != ledgerNamespace && stub.Lock == nil && ptr.Deref(r.ledger.find(ref)).Digest != fmt.Sprint(stub.ModifyIndex) {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// copyOwnVariables brings up to date the variables that a job's tasks may read without a policy.
func (r *releaser) copyOwnVariables(ctx context.Context, job Ref) (entries []Entry, err error) {
	const shared = "nomad/jobs"
	refs, err := r.staleVariables(ctx, job.Namespace, shared)
	for _, ref := range refs {
		if r.variables[ref] || ref.Name != shared && !strings.HasPrefix(ref.Name+"/", shared+"/"+job.Name+"/") {
			continue
		}
		r.variables[ref] = true
		o, err := r.source.fetch(ctx, listedObject{&variables, ref})
		var copied []Entry
		if o != nil {
			copied, err = r.copy(ctx, o)
		}
		if entries = append(entries, news(copied)...); err != nil {
			return entries, err
		}
	}
	return entries, err
}

// variablesLeftBehind names the other variables that the source has changed, which a policy may let the jobs read.
func (r *releaser) variablesLeftBehind(ctx context.Context) (entries []Entry, err error) {
	if r.source == nil {
		return nil, nil
	}
	refs, err := r.staleVariables(ctx, r.Namespace, "")
	for _, ref := range refs {
		if !r.variables[ref] {
			entries = append(entries, ref.entry(Warning, "the target lacks the source's last change to it; import again"))
		}
	}
	return entries, err
}
