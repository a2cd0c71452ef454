package template

import (
	"context"
	"fmt"
	"reflect"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// source is what the session knows of something that its templates read.
type source struct {
	// name is its key, or for a held lease the key of the secret.
	name  string
	watch *watch
	stop  context.CancelFunc
	// sourceData is the last successful read. It is kept through an outage, and after the data is deleted.
	*sourceData
	answered, absent bool
	err              error
	failures         int
}

// need describes a source that has to be watched.
type need struct {
	name  string
	query query
	held  *lease
}

// needs lists, by key, the sources that the written files and the drafts depend on.
func (s *session) needs() map[string]need {
	all := map[string]need{}
	for _, t := range s.templates {
		for key, in := range t.Inputs {
			known := s.sources[key]
			if !t.final() && (in.Lease == nil || known != nil && !in.inherited()) {
				all[key] = need{name: key, query: in.Query}
			}
			// A secret that is in a file is kept alive even if nothing reads it any
			// more. After a restart of the agent, that stands in for reading it.
			if in.Lease != nil && (t.final() || known == nil || known.sourceData == nil || known.digest != in.Digest) {
				all["lease "+in.Digest] = need{name: key, query: in.Query, held: in.Lease}
			}
		}
	}
	for _, t := range s.templates {
		if t.draft != nil {
			for key, q := range t.draft.queries {
				all[key] = need{name: key, query: q}
			}
		}
	}
	return all
}

// watchSources starts and stops watches to match the needs, and the credentials.
func (s *session) watchSources(ctx context.Context) {
	needs := s.needs()
	for key, known := range s.sources {
		if _, needed := needs[key]; !needed {
			known.stop()
			delete(s.sources, key)
		}
	}
	if len(needs) == 0 {
		return
	}
	granted := s.alloc.Granted(s.task)
	endpoints := map[origin]*provide.Endpoint{fromConsul: granted.Consul, fromVault: granted.Vault}
	for key, n := range needs {
		known, endpoint := s.sources[key], endpoints[n.query.origin()]
		switch {
		case known == nil:
			known = &source{name: n.name}
			s.sources[key] = known
		case endpoint == nil || reflect.DeepEqual(endpoint, known.watch.endpoint):
			continue
		default:
			known.stop()
			known.answered = false
			n.query = known.watch.query // a saved one may lack its arguments
		}
		s.startWatch(ctx, known, n, endpoint)
	}
}

func (s *session) startWatch(ctx context.Context, known *source, n need, endpoint *provide.Endpoint) {
	w := &watch{
		engine: s.engine, query: n.query, origin: n.query.origin(), held: n.held, updates: s.updates,
		namespace: s.namespace, endpoint: endpoint,
		nomadToken: func() string { return s.alloc.Granted(s.task).NomadToken },
	}
	known.watch = w
	ctx, known.stop = context.WithCancel(ctx)
	if w.origin == fromDisk {
		if w.files, known.err = s.files(); known.err != nil {
			return
		}
	}
	s.goroutines.Go(s.guard(func() { w.run(ctx) }))
}

func (s *session) dropSources() {
	for _, known := range s.sources {
		known.stop()
	}
	clear(s.sources)
}

func (s *session) applyUpdate(n sourceUpdate) {
	for _, known := range s.sources {
		if known.watch != n.from {
			continue
		}
		known.answered, known.absent, known.err, known.failures = true, n.absent, n.err, n.failures
		switch {
		case n.ended:
			s.leaseEnded(known)
		case n.err != nil:
			s.failStartIfExhausted(known)
		case n.found != nil && (known.sourceData == nil || known.digest != n.found.digest):
			known.sourceData = n.found
			s.changed(known)
		}
	}
}

// changed marks the templates that read the source, and no others, to be rendered again.
func (s *session) changed(known *source) {
	for _, t := range s.templates {
		in, read := t.Inputs[known.name]
		if !t.final() && (t.draft.reads(known.name) || read && !in.inherited() && in.Digest != known.digest) {
			t.markDirty()
		}
	}
}

func (s *session) leaseEnded(held *source) {
	for _, t := range s.templates {
		if in := t.Inputs[held.name]; in.Lease == nil || s.sources["lease "+in.Digest] != held {
			continue
		}
		if t.final() {
			s.alloc.Note(s.task, eventType, fmt.Sprintf("%s in %s is running out, and is not replaced because of once", held.name, t.name()))
		} else if !t.dirty() {
			t.markDirty()
		}
	}
}

// failStartIfExhausted fails a pending start once a source has used up
// its retries. A running task is never failed.
func (s *session) failStartIfExhausted(known *source) {
	attempts := s.retryOf(known.watch.origin).Attempts
	for _, t := range s.templates {
		if s.starting != nil && !t.rendered() && t.draft.lacks(known.name) && attempts > 0 && known.failures > attempts {
			text := fmt.Sprintf("Template failed: %s: gave up after %d retries: %s", t.name(), attempts, known.describeError())
			s.refuseStart(&lifecycle.Failure{Event: api.TaskSetupFailure, Message: text})
		}
	}
}
