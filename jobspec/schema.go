package jobspec

import (
	"reflect"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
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
