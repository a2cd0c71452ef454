package jobspec

import (
	"cmp"
	"reflect"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"
)

// schema is what the hcl tags of a struct say about its block.
type schema struct {
	body       hcl.BodySchema
	label      []int            // the index of the label's field, or nil
	attributes map[string][]int // field indexes
	blocks     map[string][]int
}

var schemas sync.Map // reflect.Type to *schema

func schemaOf(t reflect.Type) *schema {
	if cached, ok := schemas.Load(t); ok {
		return cached.(*schema)
	}
	s := &schema{attributes: map[string][]int{}, blocks: map[string][]int{}}
	s.body.Blocks = []hcl.BlockHeaderSchema{dynamicHeader}
	for _, field := range reflect.VisibleFields(t) {
		name, kind, _ := strings.Cut(field.Tag.Get("hcl"), ",")
		switch {
		case kind == "label":
			s.label = field.Index
		case name == "":
		case kind == "block":
			s.addBlock(name, field)
			if takesMapAttributes[t] && field.Type == reflect.TypeFor[map[string]string]() {
				s.addAttribute(name, field, false)
			}
		default:
			s.addAttribute(name, field, kind != "optional" && field.Type.Kind() != reflect.Pointer)
		}
	}
	schemas.Store(t, s)
	return s
}

func (s *schema) addAttribute(name string, field reflect.StructField, required bool) {
	s.attributes[name] = field.Index
	s.body.Attributes = append(s.body.Attributes, hcl.AttributeSchema{Name: name, Required: required})
}

func (s *schema) addBlock(name string, field reflect.StructField) {
	header := hcl.BlockHeaderSchema{Type: name}
	if t := blockStruct(field.Type); t != nil && schemaOf(t).label != nil {
		header.LabelNames = []string{"name"}
	}
	s.blocks[name] = field.Index
	s.body.Blocks = append(s.body.Blocks, header)
}

// blockStruct returns the struct that a field's blocks decode into, or nil if
// the block's keys are up to the user.
func blockStruct(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

// A Key is an argument or a block of a job file. explain/job.txt describes each.
type Key struct {
	Name string
	// Field holds the value. The keys of variable and dynamic blocks have none.
	Field reflect.StructField
	// Block is the struct that a block decodes into. It is nil for an argument, and if the block's keys are up to the user.
	Block reflect.Type
}

// KeysOf lists what a file may have in the block that decodes into a struct of the api module.
func KeysOf(block reflect.Type) []Key {
	// decodeBlock reads these through a struct of its own.
	block = cmp.Or(map[reflect.Type]reflect.Type{
		reflect.TypeFor[api.Job]():        reflect.TypeFor[jobBlock](),
		reflect.TypeFor[api.TaskGroup]():  reflect.TypeFor[groupBlock](),
		reflect.TypeFor[api.Task]():       reflect.TypeFor[taskBlock](),
		reflect.TypeFor[api.Constraint](): reflect.TypeFor[constraintBlock](),
		reflect.TypeFor[api.Affinity]():   reflect.TypeFor[affinityBlock](),
	}[block], block)
	var keys []Key
	s := schemaOf(block)
	for name, index := range s.blocks {
		field := block.FieldByIndex(index)
		keys = append(keys, Key{name, field, blockStruct(field.Type)})
	}
	for name, index := range s.attributes {
		if s.blocks[name] == nil {
			keys = append(keys, Key{Name: name, Field: block.FieldByIndex(index)})
		}
	}
	return keys
}

// LanguageBlocks returns the blocks that belong to the language and not to the job. The schema of one that takes any key is empty.
func LanguageBlocks() map[string]*hcl.BodySchema {
	blocks := map[string]*hcl.BodySchema{"variable": variableSchema, "validation": validationSchema, dynamicHeader.Type: dynamicSchema}
	for _, header := range fileSchema.Blocks {
		if header.Type != "job" {
			blocks[header.Type] = cmp.Or(blocks[header.Type], new(hcl.BodySchema))
		}
	}
	return blocks
}
