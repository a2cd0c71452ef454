// Package section is how one subject declares its part of the agent's
// configuration, and holds what several subjects share.
package section

import (
	"github.com/drover/drover/internal/schema"
)

// Section is the keys of one subject. Every field is optional.
type Section struct {
	// Root holds top-level keys; Server and Client, keys of those blocks.
	Root, Server, Client schema.Keys
	// Plugins holds whole plugin blocks, by label.
	Plugins schema.Keys
	// Finish runs after the last source, to check and complete the values.
	Finish func(*schema.Decoder)
}

// Merge returns one section with the keys of all, whose Finish runs theirs in order.
func Merge(all []Section) Section {
	merged := Section{Root: schema.Keys{}, Server: schema.Keys{}, Client: schema.Keys{}, Plugins: schema.Keys{}}
	for _, s := range all {
		merged.Root.With(s.Root)
		merged.Server.With(s.Server)
		merged.Client.With(s.Client)
		merged.Plugins.With(s.Plugins)
	}
	merged.Finish = func(d *schema.Decoder) {
		for _, s := range all {
			if s.Finish != nil {
				s.Finish(d)
			}
		}
	}
	return merged
}
