package jobspec

import (
	"cmp"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// shorthands are the arguments that stand for an operator and its value.
type shorthands struct {
	Version        *string `hcl:"version"`
	Semver         *string `hcl:"semver"`
	Regexp         *string `hcl:"regexp"`
	SetContains    *string `hcl:"set_contains"`
	SetContainsAll *string `hcl:"set_contains_all"`
	SetContainsAny *string `hcl:"set_contains_any"`
}

type constraintBlock struct {
	shorthands
	Attribute        *string `hcl:"attribute"`
	Operator         *string `hcl:"operator"`
	Value            *string `hcl:"value"`
	DistinctHosts    *bool   `hcl:"distinct_hosts"`
	DistinctProperty *string `hcl:"distinct_property"`
	IsSet            *string `hcl:"is_set"`
	IsNotSet         *string `hcl:"is_not_set"`
}

type affinityBlock struct {
	shorthands
	Attribute *string `hcl:"attribute"`
	Operator  *string `hcl:"operator"`
	Value     *string `hcl:"value"`
	Weight    *int8   `hcl:"weight"`
}

func orEmpty(s *string) string { return *cmp.Or(s, new("")) }

// apply lets the shorthand of highest precedence replace an operator and value.
func (s shorthands) apply(operator, value *string) (string, string) {
	for _, shorthand := range []struct {
		operator string
		value    *string
	}{
		{api.ConstraintSetContains, s.SetContains},
		{api.ConstraintSetContainsAll, s.SetContainsAll},
		{api.ConstraintSetContainsAny, s.SetContainsAny},
		{api.ConstraintRegex, s.Regexp},
		{api.ConstraintSemver, s.Semver},
		{api.ConstraintVersion, s.Version},
	} {
		if orEmpty(shorthand.value) != "" {
			return shorthand.operator, *shorthand.value
		}
	}
	return cmp.Or(orEmpty(operator), "="), orEmpty(value)
}

func (d *decoder) decodeConstraint(b block) api.Constraint {
	var c constraintBlock
	attrs := d.decodeStruct(b, &c)

	// Upstream accepts these and ignores them. Honouring them would
	// change where existing jobs run.
	c.SetContainsAll, c.SetContainsAny = nil, nil
	for _, name := range []string{"set_contains_all", "set_contains_any", "is_set", "is_not_set"} {
		if attr := attrs[name]; attr != nil {
			d.warn(attr.NameRange, "%s has no effect in a constraint; write operator = %q", name, name)
		}
	}

	constraint := api.Constraint{LTarget: orEmpty(c.Attribute)}
	constraint.Operand, constraint.RTarget = c.apply(c.Operator, c.Value)
	if c.DistinctHosts != nil {
		constraint.Operand, constraint.RTarget = api.ConstraintDistinctHosts, strconv.FormatBool(*c.DistinctHosts)
	}
	if property := orEmpty(c.DistinctProperty); property != "" {
		constraint.Operand, constraint.LTarget = api.ConstraintDistinctProperty, property
	}
	return constraint
}

func (d *decoder) decodeAffinity(b block) api.Affinity {
	var a affinityBlock
	d.decodeStruct(b, &a)
	affinity := api.Affinity{LTarget: orEmpty(a.Attribute), Weight: a.Weight}
	affinity.Operand, affinity.RTarget = a.apply(a.Operator, a.Value)
	return affinity
}
