package objects

import (
	"errors"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/schema"
)

// ParseVariable reads the file of "var put" and "var lock", which may be what "var get" printed.
func ParseVariable(file string, src []byte) (*api.Variable, error) {
	v, lock := api.NewVariable(""), new(api.VariableLock)
	setByServers := schema.Checked(schema.Text)
	return v, decodeFile(file, src, schema.Block(withAPINames(schema.Keys{
		"namespace":    schema.Override(&v.Namespace, schema.Line),
		"path":         schema.Override(&v.Path, schema.Line),
		"items":        schema.Map(v.Items, nil),
		"modify_index": schema.Override(&v.ModifyIndex, raftIndex),
		"create_index": setByServers,
		"create_time":  setByServers,
		"modify_time":  setByServers,
		"lock": schema.OnPresent(func() { v.Lock = lock }, schema.Block(withAPINames(schema.Keys{
			"id":         schema.Override(&lock.ID, schema.Line),
			"ttl":        schema.Override(&lock.TTL, schema.Line),
			"lock_delay": schema.Override(&lock.LockDelay, schema.Line),
		}))),
	})))
}

func raftIndex(s string) (uint64, error) {
	index, err := strconv.ParseUint(s, 10, 63)
	if err != nil {
		return 0, errors.New("must be a number that is not negative")
	}
	return index, nil
}
