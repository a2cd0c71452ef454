package model

import (
	"slices"
)

// Usage is what the allocations of one node hold.
type Usage struct {
	NodeID  string
	Amounts Amounts
	// Tokens lists, by kind, each token once per holder. During a hand-over
	// both the old and the new holder count.
	Tokens [tokenKinds][]Token
}

// Clone returns a copy that is safe to change.
func (u *Usage) Clone() *Usage {
	clone := *u
	for kind, tokens := range u.Tokens {
		clone.Tokens[kind] = slices.Clone(tokens)
	}
	return &clone
}

// Add counts one more allocation.
func (u *Usage) Add(r *Resources) {
	u.Amounts.Add(r.Amounts(), +1)
	for token := range r.Tokens() {
		u.Tokens[token.Kind] = append(u.Tokens[token.Kind], token)
	}
}

// Remove undoes Add.
func (u *Usage) Remove(r *Resources) {
	u.Amounts.Add(r.Amounts(), -1)
	for token := range r.Tokens() {
		if i := slices.Index(u.Tokens[token.Kind], token); i >= 0 {
			u.Tokens[token.Kind] = slices.Delete(u.Tokens[token.Kind], i, i+1)
		}
	}
}

// StoredUsage is the form of Usage in a snapshot, where each dimension and each
// kind of token has a field. Cores are sorted, and ports in the order of placement.
type StoredUsage struct {
	NodeID   string
	Allocs   int64
	CPU      int64
	MemoryMB int64
	DiskMB   int64
	Cores    []uint16
	Ports    []HostPort
}

// Stored returns the form for a snapshot.
func (u *Usage) Stored() *StoredUsage {
	stored := &StoredUsage{
		NodeID: u.NodeID,
		Allocs: u.Amounts[AllocSlots], CPU: u.Amounts[CPUMHz], MemoryMB: u.Amounts[MemoryMB], DiskMB: u.Amounts[DiskMB],
		Cores: convertEach(u.Tokens[TokenCore], func(t Token) uint16 { return uint16(t.Number) }),
		Ports: convertEach(u.Tokens[TokenPort], func(t Token) HostPort { return HostPort{t.Name, int(t.Number)} }),
	}
	slices.Sort(stored.Cores)
	return stored
}

// Usage undoes Usage.Stored.
func (stored *StoredUsage) Usage() *Usage {
	u := &Usage{
		NodeID:  stored.NodeID,
		Amounts: Amounts{AllocSlots: stored.Allocs, CPUMHz: stored.CPU, MemoryMB: stored.MemoryMB, DiskMB: stored.DiskMB},
	}
	u.Tokens[TokenCore] = convertEach(stored.Cores, CoreToken)
	u.Tokens[TokenPort] = convertEach(stored.Ports, HostPort.Token)
	return u
}

// convertEach keeps a nil list nil and an empty one empty, as their JSON differs.
func convertEach[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
