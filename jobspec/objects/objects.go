// Package objects reads the HCL or JSON files that describe a volume, a variable,
// a namespace or a node pool.
package objects

import (
	"fmt"
	"strings"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// commonKeys declares what namespaces and node pools share.
func commonKeys(name, description *string, meta map[string]string) schema.Keys {
	setByServers := schema.Checked(schema.Text)
	return schema.Keys{
		"name":        schema.Override(name, schema.Line),
		"description": schema.Override(description, schema.Text),
		"meta":        schema.Map(meta, nil),
		"createindex": setByServers,
		"modifyindex": setByServers,
		"hash":        setByServers,
	}
}

// withAPINames also accepts each key without its underscores. That is the API's
// spelling, so that JSON printed by a command can be read back.
func withAPINames(declared schema.Keys) schema.Keys {
	both := schema.Keys{}
	for name, k := range declared {
		both[name], both[strings.ReplaceAll(name, "_", "")] = k, k
	}
	return both
}

func decodeFile(file string, src []byte, root schema.Key) error {
	tree, err := hcltree.ParseFile(file, src)
	if err != nil {
		return err
	}
	d := schema.NewDecoder()
	root(d, "", []hcltree.Node{tree})
	return d.Err()
}

// decodeNamed is decodeFile for an object whose name is required.
func decodeNamed(file string, src []byte, name *string, declared schema.Keys) error {
	err := decodeFile(file, src, schema.Block(withAPINames(declared)))
	if err == nil && *name == "" {
		return fmt.Errorf("%s: the file gives no name", file)
	}
	return err
}
