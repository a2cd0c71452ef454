package nomad

import (
	"maps"
	"slices"
)

// NodeMethods names all that serveNodes has added.
func NodeMethods() []string { return slices.Sorted(maps.Keys(nodeMethods)) }
