package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/ptr"
)

const (
	kindNodeMeta = "node metadata"
	// nodePrefix starts the path of the ledger's variable for a node, which has the item nodeItem.
	nodePrefix, nodeItem = "nodes/", "record"
	// maxNodeRecordBytes leaves a margin to the size limit of a variable.
	maxNodeRecordBytes = 60 << 10
)

// A nodeRecord carries a node's metadata from the time when its old agent answers to the time
// when its new one does. Only an agent knows which keys were set through the API.
type nodeRecord struct {
	Name string
	// Dynamic is what was set through the API. A nil value unsets a key.
	Dynamic map[string]*string `json:",omitempty"`
	// Known is all the metadata, as the source's servers had it. It shows later changes once the agent is gone.
	Known map[string]string `json:",omitempty"`
	// Asked is set if the old agent has ever answered.
	Asked bool `json:",omitempty"`
	// Applied is what the target's node AppliedTo was given.
	Applied   map[string]*string `json:",omitempty"`
	AppliedTo string             `json:",omitempty"`
	// Returned is set if the old agent has answered since then, while the new one did not.
	Returned bool `json:",omitempty"`
}

func metaPath(nodeID string) string { return "client/metadata?node_id=" + escape(nodeID) }

func keysOf[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }

func sameValue(a, b *string) bool { return (a == nil) == (b == nil) && ptr.Deref(a) == ptr.Deref(b) }

// agentMeta returns nil if the node's agent does not answer.
func (r *reader) agentMeta(ctx context.Context, node *api.NodeListStub) (*api.NodeMetaResponse, error) {
	if node == nil || node.Status != api.NodeStatusReady {
		return nil, nil
	}
	meta, err := get[api.NodeMetaResponse](ctx, r, "", metaPath(node.ID))
	if !isFatal(err) || hasStatus(err, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout) {
		err = nil
	}
	return meta, err
}

// noteEligibility names a node that is kept out of scheduling for some other reason than a drain, as for its move.
func (s *source) noteEligibility(node *api.NodeListStub) {
	if node.SchedulingEligibility == api.NodeSchedulingIneligible && !node.Drain && node.LastDrain == nil {
		s.note(Ref{Kind: "node", Name: node.Name}, Warning, "it is ineligible, and will be eligible when it joins the target")
	}
}

// checkNodes says what an import would do with the nodes' metadata.
func (s *source) checkNodes(ctx context.Context) error {
	nodes, err := list[*api.NodeListStub](ctx, s.reader, "", "nodes")
	for _, node := range nodes {
		s.noteEligibility(node)
		ref := Ref{Kind: kindNodeMeta, Name: node.Name}
		switch meta, err := s.agentMeta(ctx, node); {
		case err != nil:
			return err
		case meta == nil:
			s.note(ref, Warning, "its agent does not answer, and only that knows which keys were set through the API")
		case len(meta.Dynamic) > 0:
			s.note(ref, Differs, "Metadata that was set through the API (%s) is copied once the node has joined under its old ID or name (docs/guides/side-by-side.md)", keysOf(meta.Dynamic))
		}
	}
	return err
}

func (l *ledger) nodes() map[string]nodeRecord {
	records := map[string]nodeRecord{}
	for path := range l.pages {
		var r nodeRecord
		if id, ok := strings.CutPrefix(path, nodePrefix); ok && json.Unmarshal([]byte(l.item(path, nodeItem)), &r) == nil {
			records[id] = r
		}
	}
	return records
}

// copyNodes records the metadata of the source's nodes, and gives it to those that have joined the target.
func (im *importer) copyNodes(ctx context.Context) (entries []Entry, err error) {
	records, old := im.ledger.nodes(), map[string]*api.NodeListStub{}
	if im.source != nil {
		nodes, err := list[*api.NodeListStub](ctx, im.source.reader, "", "nodes")
		if err != nil {
			return nil, err
		}
		for _, node := range nodes {
			im.source.noteEligibility(node)
			r := records[node.ID]
			r.Name = node.Name
			old[node.ID], records[node.ID] = node, r
		}
	}
	joined, err := list[*api.NodeListStub](ctx, im.target.reader, "", "nodes")
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(records)) {
		r := records[id]
		ref := Ref{Kind: kindNodeMeta, Name: r.Name}
		entry, err := im.copyNode(ctx, ref, &r, old[id], successor(joined, id, r.Name))
		if isFatal(err) {
			return entries, fmt.Errorf("%s: %w", ref, err)
		} else if err != nil {
			entry = new(ref.entry(Refused, "%v", err))
		}
		text, _ := json.Marshal(r) // it has only strings
		if len(text) > maxNodeRecordBytes {
			entry = new(ref.entry(Lost, "it is too large to record; set %s with \"nomad node meta apply\"", keysOf(r.Dynamic)))
		} else if !im.dryRun {
			if err := im.ledger.setItem(ctx, nodePrefix+id, nodeItem, string(text)); err != nil {
				return entries, err
			}
		}
		if entry != nil {
			entries = append(entries, *entry)
		}
	}
	return entries, nil
}

// catchUpNodes is copyNodes for a release, which is not held up by nodes that have yet to move.
func (im *importer) catchUpNodes(ctx context.Context) ([]Entry, error) {
	entries, err := im.copyNodes(ctx)
	return slices.DeleteFunc(entries, func(e Entry) bool { return !slices.Contains([]Verdict{Created, Updated, Refused}, e.Verdict) }), err
}

// successor finds the target's ready node with the ID, or else the only one with the name.
func successor(nodes []*api.NodeListStub, id, name string) *api.NodeListStub {
	var namesakes []*api.NodeListStub
	for _, node := range nodes {
		switch {
		case node.Status != api.NodeStatusReady:
		case node.ID == id:
			return node
		case node.Name == name:
			namesakes = append(namesakes, node)
		}
	}
	if len(namesakes) == 1 {
		return namesakes[0]
	}
	return nil
}

// copyNode updates the record from the old node, and the new node from the record. Either may be nil.
// It returns no entry for a node that has nothing to copy.
func (im *importer) copyNode(ctx context.Context, ref Ref, r *nodeRecord, from, to *api.NodeListStub) (*Entry, error) {
	theirs, err := im.target.agentMeta(ctx, to)
	if err == nil && from != nil {
		err = im.source.readNode(ctx, from, r, theirs)
	}
	switch {
	case err != nil || r.Asked && len(r.Dynamic) == 0:
		return nil, err
	case theirs == nil && !r.Asked:
		return new(ref.entry(Warning, "its agent does not answer, so it will be given whichever keys it lacks when it joins the target")), nil
	case len(r.Dynamic) == 0:
		return nil, nil
	case theirs == nil && from == nil:
		return new(ref.entry(Warning, "neither cluster has the node now; %s will be set if it joins the target", keysOf(r.Dynamic))), nil
	case theirs == nil:
		return new(ref.entry(Waiting, "%s will be set once the node has joined the target under its old ID or name; import again then", keysOf(r.Dynamic))), nil
	}
	if r.AppliedTo != to.ID {
		r.Applied, r.AppliedTo = nil, to.ID
	}
	changes, kept, conflicts := r.compare(theirs)
	if len(changes) > 0 && !im.dryRun {
		if _, err := im.target.put(ctx, "", metaPath(to.ID), api.NodeMetaApplyRequest{NodeID: to.ID, Meta: changes}, nil); err != nil {
			return nil, err
		}
	}
	entry := ref.entry(Unchanged, "")
	switch {
	case len(conflicts) > 0:
		entry = ref.entry(Conflict, "the target has its own %s, which stays until you make them equal", keysOf(conflicts))
	case len(changes) > 0 && len(r.Applied) == 0:
		entry = ref.entry(Created, "%s", keysOf(changes))
	case len(changes) > 0:
		entry = ref.entry(Updated, "%s", keysOf(changes))
	case len(kept) > 0:
		entry = ref.entry(Kept, "%s was changed on the target", keysOf(kept))
	}
	r.Applied, r.Returned = maps.Clone(r.Dynamic), false
	maps.DeleteFunc(r.Applied, func(key string, _ *string) bool { return conflicts[key] })
	return &entry, nil
}

// readNode updates a record. theirs is what the node's new agent has, or nil.
func (s *source) readNode(ctx context.Context, stub *api.NodeListStub, r *nodeRecord, theirs *api.NodeMetaResponse) error {
	node, err := get[struct{ Meta map[string]string }](ctx, s.reader, "", "node/"+escape(stub.ID))
	if node == nil {
		return err
	}
	agent, err := s.agentMeta(ctx, stub)
	if err != nil {
		return err
	}
	dynamic := map[string]*string{}
	switch {
	case agent != nil:
		for key := range r.Applied { // the source may have dropped it since
			if _, static := agent.Static[key]; !static {
				dynamic[key] = nil
			}
		}
		maps.Copy(dynamic, agent.Dynamic)
		r.Asked, r.Returned = true, len(r.Applied) > 0 && (r.Returned || theirs == nil)
	case r.Asked:
		maps.Copy(dynamic, r.Dynamic)
		for key := range r.Known {
			if _, still := node.Meta[key]; !still {
				dynamic[key] = nil
			}
		}
		for key, value := range node.Meta {
			if was, known := r.Known[key]; !known || was != value {
				dynamic[key] = &value
			}
		}
	case theirs != nil:
		maps.Copy(dynamic, r.Dynamic)
		for key, value := range node.Meta {
			// Upstream's agent adds the connect keys by itself.
			if _, has := theirs.Meta[key]; !has && !strings.HasPrefix(key, "connect.") {
				dynamic[key] = &value
			}
		}
	default:
		return nil
	}
	r.Dynamic, r.Known = dynamic, node.Meta
	return nil
}

// compare sorts the keys in which the new agent differs by which side has changed them.
func (r *nodeRecord) compare(theirs *api.NodeMetaResponse) (changes map[string]*string, kept, conflicts map[string]bool) {
	changes, kept, conflicts = map[string]*string{}, map[string]bool{}, map[string]bool{}
	for key, wanted := range r.Dynamic {
		value, has := theirs.Meta[key]
		own, hasOwn := theirs.Dynamic[key]
		applied, wasApplied := r.Applied[key]
		switch {
		case has == (wanted != nil) && value == ptr.Deref(wanted):
		case !hasOwn && (!wasApplied || r.Returned), wasApplied && sameValue(own, applied):
			changes[key] = wanted
		case wasApplied && sameValue(wanted, applied):
			kept[key] = true
		default:
			conflicts[key] = true
		}
	}
	return changes, kept, conflicts
}
