// Package explain is the reference for job files: each block, field and driver key, with its type, default and meaning.
// The names, types and defaults come from the parser, from admission and from the drivers' decoders. The sentences are
// in job.txt and drivers.txt. "nomad job explain" prints them, and "make docs" writes them to docs/reference.
package explain

import (
	"cmp"
	_ "embed"
	"fmt"
	"reflect"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/jobspec/admit/support"
	"github.com/drover/drover/jobspec/driverconfig"
)

var (
	//go:embed job.txt
	jobDescriptions string
	//go:embed drivers.txt
	driverDescriptions string
	//go:embed minimal.hcl
	minimalJob []byte
)

// Reference holds the two pages.
type Reference struct{ Job, Drivers *refdoc.Page }

// Load fails if the descriptions and the code disagree, which a test rules out.
func Load() (*Reference, error) {
	facts, err := jobFacts()
	if err != nil {
		return nil, err
	}
	r := new(Reference)
	if r.Job, err = refdoc.Read(jobDescriptions, facts); err != nil {
		return nil, fmt.Errorf("jobspec/explain/job.txt: %w", err)
	}
	if r.Drivers, err = refdoc.Read(driverDescriptions, driverFacts()); err != nil {
		return nil, fmt.Errorf("jobspec/explain/drivers.txt: %w", err)
	}
	return r, nil
}

func driverFacts() refdoc.Facts {
	facts := refdoc.Facts{}
	for path, initial := range driverconfig.Keys() {
		facts[path] = refdoc.Fact{Type: "block", Default: refdoc.None, Block: path}
		if initial.IsValid() {
			facts[path] = refdoc.Fact{Type: refdoc.TypeName(initial.Type()), Default: refdoc.Literal(initial)}
		}
	}
	return facts
}

func jobFacts() (refdoc.Facts, error) {
	facts := refdoc.Facts{"job": {Block: "job"}}
	addBlock(facts, "job", reflect.TypeFor[api.Job]())

	types, defaults := map[string][]string{}, map[string][]string{}
	for _, jobType := range []string{api.JobTypeService, api.JobTypeBatch, api.JobTypeSystem, api.JobTypeSysbatch} {
		parsed, err := jobspec.Parse(minimalJob, jobspec.Options{Vars: []string{"type=" + jobType}})
		if err != nil {
			return nil, err
		}
		admitted, err := admit.Job(parsed.Job, admit.Options{})
		if err != nil {
			return nil, err
		}
		values := map[string]string{}
		addValues(values, facts, "job", reflect.ValueOf(admitted.Spec))
		for path, value := range values {
			types[path], defaults[path] = append(types[path], jobType), append(defaults[path], value)
		}
	}
	for path, values := range defaults {
		fact := facts[path]
		fact.Default = byType(types[path], values)
		facts[path] = fact
	}

	for block, schema := range jobspec.LanguageBlocks() {
		facts[block] = refdoc.Fact{Block: block}
		for _, attribute := range schema.Attributes {
			facts[block+"."+attribute.Name] = refdoc.Fact{Type: "expression", Default: refdoc.None}
		}
		for _, inner := range schema.Blocks {
			facts[block+"."+inner.Type] = refdoc.Fact{Type: "block", Default: refdoc.None, Block: inner.Type}
		}
	}
	return facts, nil
}

// addBlock adds the keys of a block, and of all blocks in it. A block has the same keys wherever it stands.
func addBlock(facts refdoc.Facts, name string, block reflect.Type) {
	for _, key := range jobspec.KeysOf(block) {
		fact := refdoc.Fact{Type: refdoc.TypeName(key.Field.Type), Default: refdoc.None, Text: support.Unusable(block.Name(), key.Field.Name)}
		if key.Name == "secret" { // a job and a group only hand it down
			fact.Text = support.Unusable("Task", key.Field.Name)
		}
		if key.Block != nil {
			fact.Type = "block"
		}
		if key.Block != nil && fact.Text == "" {
			fact.Block = cmp.Or(map[string]string{"reserved_ports": "port"}[key.Name], key.Name)
			addBlock(facts, fact.Block, key.Block)
		}
		facts[name+"."+key.Name] = fact
	}
}

// addValues notes the value of each field of a block, and of the first of each kind of block in it. Groups and tasks
// come last, so that their values count: admission has merged the outer blocks into theirs.
func addValues(values map[string]string, facts refdoc.Facts, name string, block reflect.Value) {
	if block.Kind() == reflect.Map && block.Len() > 0 {
		block = block.MapIndex(block.MapKeys()[0])
	} else if block.Kind() == reflect.Slice && block.Len() > 0 {
		block = block.Index(0)
	}
	if block = reflect.Indirect(block); block.Kind() != reflect.Struct {
		return
	}
	for field := range block.Type().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("hcl"), ",")
		switch fact, exists := facts[name+"."+key]; {
		case !exists, name+"."+key == "job.update": // admission leaves only a summary there
		case fact.Type != "block":
			values[name+"."+key] = refdoc.Literal(block.FieldByIndex(field.Index))
		case key == "group" || key == "task":
			defer addValues(values, facts, key, block.FieldByIndex(field.Index))
		case fact.Block != "":
			addValues(values, facts, fact.Block, block.FieldByIndex(field.Index))
		}
	}
}

// byType returns the default that all types of job share, or else each default with its types.
func byType(types, values []string) string {
	var distinct []string
	typesOf := map[string][]string{}
	for i, value := range values {
		if typesOf[value] == nil {
			distinct = append(distinct, value)
		}
		typesOf[value] = append(typesOf[value], types[i])
	}
	if len(distinct) > 1 {
		for i, value := range distinct {
			distinct[i] = value + " (" + strings.Join(typesOf[value], ", ") + ")"
		}
	}
	return strings.Join(distinct, "; ")
}
