package upstream

import (
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// A converter turns records into rows, kind by kind. It goes on after a problem, to find them all.
type converter struct {
	decoder  decoder
	records  map[recordKind][]raw
	out      state.Imported
	problems []string

	// These have nil for one that has a problem, so that what depends on it adds no more.
	keys     map[string]*model.RootKey
	nodes    map[string]*model.Node
	versions map[model.VersionKey]*model.Job
	jobs     map[model.JobKey]*model.Job
	allocs   map[string]*model.Allocation
}

func convert(meta Meta, records map[recordKind][]raw, keystore fs.FS) (*state.Store, []string) {
	c := &converter{
		records: records, out: state.Imported{Index: meta.Index},
		keys: map[string]*model.RootKey{}, nodes: map[string]*model.Node{}, allocs: map[string]*model.Allocation{},
		versions: map[model.VersionKey]*model.Job{}, jobs: map[model.JobKey]*model.Job{},
	}
	for _, kind := range slices.Sorted(maps.Keys(records)) {
		if _, known := kindNames[kind]; !known {
			c.refuse(fmt.Sprint("records of type ", byte(kind)), fmt.Errorf("there are %d, and Drover does not know that type", len(records[kind])))
		}
	}
	// The time table and the sizes of variables only serve upstream's own workings.
	c.readSettings(meta)
	c.readNamespaces()
	c.readACLs()
	c.readKeys(keystore)
	c.readVariables()
	c.readNodes()
	c.readHostVolumes()
	c.readJobs()
	c.readEvals()
	c.readDeployments()
	c.readAllocs()
	c.readServices()
	c.readCSI()
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	return state.Import(&c.out), nil
}

// refuse notes a problem, if there is one.
func (c *converter) refuse(what string, err error) (refused bool) {
	if err != nil {
		c.problems = append(c.problems, what+": "+err.Error())
	}
	return err != nil
}

// A record can say what it is, as in `node "a"`.
type record[T any] interface {
	*T
	describe() string
}

// each yields the records of a kind that can be read, and refuses the others.
func each[T any, R record[T]](c *converter, kind recordKind) iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, encoded := range c.records[kind] {
			value, err := decode[T](&c.decoder, encoded)
			if err != nil {
				c.refuse(R(value).describe(), err)
			} else if !yield(value) {
				return
			}
		}
	}
}

func named(kind, name string) string { return fmt.Sprintf("%s %.200q", kind, name) }

func namedIn(kind, namespace, name string) string {
	if namespace == api.DefaultNamespace {
		return named(kind, name)
	}
	return named(kind, name) + named(" in namespace", namespace)
}

// unixNano takes 0 for no time.
func unixNano(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}

// oneOf checks a status, since a new one could mean anything.
func oneOf[T ~string](what string, got T, known ...T) error {
	if slices.Contains(known, got) {
		return nil
	}
	return fmt.Errorf("its %s %.50q is unknown", what, got)
}

// oneLine makes one problem of a list.
func oneLine(problems []string) error { return fmt.Errorf("%s", strings.Join(problems, "; ")) }
