package config

import (
	"errors"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// ParseVariable reads the file of "var put" and "var lock", which may be what "var get" printed.
func ParseVariable(file string, src []byte) (*api.Variable, error) {
	tree, err := parse(file, src)
	if err != nil {
		return nil, err
	}
	v, lock := api.NewVariable(""), new(api.VariableLock)
	setByServers := checked(text)
	l := &loader{origin: map[string]place{}}
	block(spelledBothWays(keys{
		"namespace":    override(&v.Namespace, line),
		"path":         override(&v.Path, line),
		"items":        mapping(v.Items, func(_, _ string) error { return nil }),
		"modify_index": override(&v.ModifyIndex, raftIndex),
		"create_index": setByServers,
		"create_time":  setByServers,
		"modify_time":  setByServers,
		"lock": after(func() { v.Lock = lock }, block(spelledBothWays(keys{
			"id":         override(&lock.ID, line),
			"ttl":        override(&lock.TTL, line),
			"lock_delay": override(&lock.LockDelay, line),
		}))),
	}))(l, "", []node{tree})
	return v, errors.Join(l.errs...)
}

func raftIndex(s string) (uint64, error) {
	index, err := strconv.ParseUint(s, 10, 63)
	if err != nil {
		return 0, errors.New("must be a number that is not negative")
	}
	return index, nil
}
