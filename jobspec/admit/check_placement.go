package admit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/measure"
)

var nodeProperties = []string{"${node.unique.id}", "${node.unique.name}", "${node.datacenter}", "${node.class}", "${node.pool}"}

func checkConstraints(p place, constraints []*api.Constraint) {
	if !p.few("constraint", len(constraints)) {
		return
	}
	for i, constraint := range constraints {
		checkConstraint(p.inNth("constraint", i), constraint)
	}
}

func checkConstraint(p place, c *api.Constraint) {
	switch c.Operand {
	case api.ConstraintDistinctHosts:
		return
	case api.ConstraintDistinctProperty:
		if n, err := strconv.ParseUint(c.RTarget, 10, 63); c.RTarget != "" && (err != nil || n == 0) {
			p.refuse("value", "must be a whole number above zero for distinct_property, not %s", quote(c.RTarget))
		}
	case api.ConstraintAttributeIsSet, api.ConstraintAttributeIsNotSet:
		if c.RTarget != "" {
			p.refuse("value", "must be left out for %s", c.Operand)
		}
	default:
		checkComparison(p, c.Operand, c.RTarget)
	}
	checkAttribute(p, c.LTarget, place.refuse)
}

// checkComparison checks the operators that constraints and affinities share.
func checkComparison(p place, operator, operand string) {
	var err error
	switch operator {
	case "=", "==", "is", "!=", "not", "<", "<=", ">", ">=",
		api.ConstraintSetContains, api.ConstraintSetContainsAll, api.ConstraintSetContainsAny:
		p.require("value", operand)
	case api.ConstraintRegex:
		err = checkPattern(p, operand)
	case api.ConstraintVersion:
		_, err = version.NewConstraint(operand)
	case api.ConstraintSemver:
		err = parseSemverRange(operand)
	default:
		p.refuse("operator", "%s is not one that this block knows", quote(operator))
	}
	if err != nil {
		p.refuse("value", "%s is not valid for %s: %.200s", quote(operand), operator, err.Error())
	}
}

// checkPattern bounds what the leader compiles and keeps for one job.
func checkPattern(p place, pattern string) error {
	if p.patternSize > measure.MaxPatternSize {
		return nil // already refused
	}
	size, err := measure.Pattern(pattern)
	if p.patternSize += size; p.patternSize > measure.MaxPatternSize {
		p.refuse("value", "takes the regular expressions past the limit of %d, with their repeats written out", measure.MaxPatternSize)
	}
	return err
}

// parseSemverRange is stricter than a version constraint: it has no "~>", and a pre-release needs its hyphen.
func parseSemverRange(text string) error {
	for clause := range strings.SplitSeq(text, ",") {
		clause = strings.TrimSpace(clause)
		for _, operator := range []string{">=", "<=", "!=", "=", ">", "<"} {
			if rest, found := strings.CutPrefix(clause, operator); found {
				clause = strings.TrimSpace(rest)
				break
			}
		}
		if _, err := version.NewSemver(clause); err != nil {
			return fmt.Errorf("%s is not a semantic version", quote(clause))
		}
	}
	return nil
}

func checkAttribute(p place, attribute string, object severity) {
	checkName(p, "attribute", attribute, maxNameBytes)
	if !strings.HasPrefix(attribute, "$") || slices.Contains(nodeProperties, attribute) {
		return
	}
	family, _, _ := strings.Cut(attribute, ".")
	switch {
	case !strings.HasSuffix(attribute, "}"):
		object(p, "attribute", "%s must end with a closing brace", quote(attribute))
	case family != "${attr" && family != "${meta" && family != "${device":
		object(p, "attribute", "%s is not known; use ${attr.NAME}, ${meta.NAME} or one of %s",
			quote(attribute), strings.Join(nodeProperties, ", "))
	}
}

// checkPreferences checks affinities and spreads, which only matter where the scheduler has a choice of nodes.
func checkPreferences(p place, jobType string, affinities []*api.Affinity, spreads []*api.Spread) {
	if !p.few("affinity", len(affinities)) || !p.few("spread", len(spreads)) {
		return
	}
	for i, affinity := range affinities {
		p := p.inNth("affinity", i)
		checkHasChoice(p, jobType)
		checkAttribute(p, affinity.LTarget, place.warn)
		checkComparison(p, affinity.Operand, affinity.RTarget)
		p.between("weight", int(*affinity.Weight), -100, 100)
		if *affinity.Weight == 0 {
			p.refuse("weight", "must not be zero")
		}
	}
	for i, spread := range spreads {
		p := p.inNth("spread", i)
		checkHasChoice(p, jobType)
		checkSpread(p, spread)
	}
}

func checkHasChoice(p place, jobType string) {
	switch jobType {
	case api.JobTypeSystem:
		p.refuseForType("", jobType)
	case api.JobTypeSysbatch:
		p.warn("", "has no effect: a sysbatch job runs on every node that fits")
	}
}

func checkSpread(p place, spread *api.Spread) {
	checkAttribute(p, spread.Attribute, place.warn)
	p.between("weight", int(*spread.Weight), 1, 100)
	p.few("target", len(spread.SpreadTarget))
	values, total := seen[string]{}, 0
	for _, target := range spread.SpreadTarget {
		if values.again(target.Value) {
			p.refuse("target", "%s is defined more than once", quote(target.Value))
		}
		total += int(target.Percent)
	}
	if total > 100 {
		p.refuse("target", "percentages add up to %d, which is more than 100", total)
	}
}
