package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	// ledgerNamespace holds the ledger's variables, and is never copied itself.
	ledgerNamespace = "drover-migration"
	originPath      = "source"
	pagePrefix      = "copied/"
)

// A record describes an object as it was when source and target last agreed on it.
// Comparing it with both shows which side has changed since.
type record struct {
	Digest string `json:"m"` // on the source
	Index  uint64 `json:"i"` // on the target

	// NeverRan is set for a job that no import has seen running.
	NeverRan bool `json:"d,omitempty"`
	Released bool `json:"r,omitempty"`
	// Seen is where the source's job was while the target last held or ran it.
	Seen position `json:"s,omitzero"`
	// HeldAt is the target's index when the job was held again. Starts before it no longer count.
	HeldAt uint64 `json:"h,omitempty"`
}

// The ledger holds the records, in variables on the target, so that any machine can
// resume a migration. They are spread over 256 variables ("pages"), since the size of
// each is limited.
type ledger struct {
	target *target
	pages  map[string]*api.Variable
}

func loadLedger(ctx context.Context, t *target) (*ledger, error) {
	l := &ledger{t, map[string]*api.Variable{}}
	pages, err := list[api.VariableMetadata](ctx, t.reader, ledgerNamespace, "vars")
	for i := 0; err == nil && i < len(pages); i++ {
		err = l.load(ctx, pages[i].Path)
	}
	return l, err
}

func (l *ledger) load(ctx context.Context, path string) (err error) {
	l.pages[path], err = get[api.Variable](ctx, l.target.reader, ledgerNamespace, variablePath(path))
	return err
}

func (l *ledger) item(path, key string) string { return ptr.Deref(l.pages[path]).Items[key] }

func (l *ledger) setItem(ctx context.Context, path, key, value string) error {
	for l.item(path, key) != value {
		old := ptr.Deref(l.pages[path])
		page := &api.Variable{Namespace: ledgerNamespace, Path: path, Items: api.VariableItems{}}
		maps.Copy(page.Items, old.Items)
		page.Items[key] = value
		var err error
		if page.ModifyIndex, err = l.target.putVariable(ctx, page, old.ModifyIndex); err == nil {
			l.pages[path] = page
		} else if hasStatus(err, http.StatusConflict) && l.load(ctx, path) == nil && ptr.Deref(l.pages[path]).ModifyIndex != old.ModifyIndex {
			continue // another run wrote to this page
		} else {
			// The error is not wrapped, so that it ends the run whatever its status.
			return errors.New("recording the progress: " + err.Error())
		}
	}
	return nil
}

func ledgerLocation(ref Ref) (path, key string) {
	key = ref.Kind + "/" + ref.Namespace + "/" + ref.Name
	return pagePrefix + model.Hash(key)[:2], key
}

// find returns nil for an object that was never copied.
func (l *ledger) find(ref Ref) *record {
	text := l.item(ledgerLocation(ref))
	if text == "" {
		return nil
	}
	// A damaged record matches neither side, so nothing is overwritten for it.
	found := new(record)
	_ = json.Unmarshal([]byte(text), found)
	return found
}

func (l *ledger) save(ctx context.Context, ref Ref, r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path, key := ledgerLocation(ref)
	return l.setItem(ctx, path, key, string(text))
}

// refs lists all that was copied of a kind, in no order.
func (l *ledger) refs(kind string) (refs []Ref) {
	for _, page := range l.pages {
		for key := range ptr.Deref(page).Items {
			if parts := strings.SplitN(key, "/", 3); len(parts) == 3 && parts[0] == kind {
				refs = append(refs, Ref{kind, parts[1], parts[2]})
			}
		}
	}
	return refs
}

// checkOrigin refuses a source other than the one of the first import, whose objects
// would otherwise be copied as changes.
func (l *ledger) checkOrigin(s *source) error {
	if servers := strings.Fields(l.item(originPath, "servers")); len(servers) > 0 && !s.hasOneOf(servers) {
		return fmt.Errorf("the target was imported from another cluster: the source has none of its servers. "+
			"If they were all replaced, run: nomad var purge -namespace %s %s", ledgerNamespace, originPath)
	}
	return nil
}

func (l *ledger) begin(ctx context.Context, s *source) error {
	path := "namespace/" + ledgerNamespace
	existing, err := get[api.Namespace](ctx, l.target.reader, "", path)
	if err == nil && existing == nil {
		_, err = l.target.put(ctx, "", path, &api.Namespace{Name: ledgerNamespace, Description: "What nomad migrate import has copied"}, nil)
	}
	if err != nil {
		return err
	}
	return l.setItem(ctx, originPath, "servers", strings.Join(s.servers, " "))
}
