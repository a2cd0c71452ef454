package admit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/measure"
	"github.com/drover/drover/jobspec/internal/diag"
)

var nodeProperties = []string{"${node.unique.id}", "${node.unique.name}", "${node.datacenter}", "${node.class}", "${node.pool}"}

// CheckConstraints validates the constraints of a job, group, task or host volume.
func CheckConstraints(at diag.Scope, constraints []*api.Constraint) {
	if !checkListLength(at, "constraint", len(constraints)) {
		return
	}
	for i, constraint := range constraints {
		checkConstraint(at.InNth("constraint", i), constraint)
	}
}

func checkConstraint(at diag.Scope, c *api.Constraint) {
	switch c.Operand {
	case api.ConstraintDistinctHosts:
		return
	case api.ConstraintDistinctProperty:
		if n, err := strconv.ParseUint(c.RTarget, 10, 63); c.RTarget != "" && (err != nil || n == 0) {
			at.Refuse("value", "must be a whole number above zero for distinct_property, not %s", diag.Quote(c.RTarget))
		}
	case api.ConstraintAttributeIsSet, api.ConstraintAttributeIsNotSet:
		if c.RTarget != "" {
			at.Refuse("value", "must be left out for %s", c.Operand)
		}
	default:
		checkComparison(at, c.Operand, c.RTarget)
	}
	checkAttribute(at, c.LTarget, diag.Scope.Refuse)
}

// checkComparison checks the operators that constraints and affinities share.
func checkComparison(at diag.Scope, operator, operand string) {
	var err error
	switch operator {
	case "=", "==", "is", "!=", "not", "<", "<=", ">", ">=",
		api.ConstraintSetContains, api.ConstraintSetContainsAll, api.ConstraintSetContainsAny:
		at.Require("value", operand)
	case api.ConstraintRegex:
		err = checkPattern(at, operand)
	case api.ConstraintVersion:
		_, err = version.NewConstraint(operand)
	case api.ConstraintSemver:
		err = parseSemverRange(operand)
	default:
		at.Refuse("operator", "%s is not one that this block knows", diag.Quote(operator))
	}
	if err != nil {
		at.Refuse("value", "%s is not valid for %s: %.200s", diag.Quote(operand), operator, err.Error())
	}
}

// checkPattern bounds what the leader compiles and keeps for one job.
func checkPattern(at diag.Scope, pattern string) error {
	if at.PatternSize > measure.MaxPatternSize {
		return nil // already refused
	}
	size, err := measure.Pattern(pattern)
	if at.PatternSize += size; at.PatternSize > measure.MaxPatternSize {
		at.Refuse("value", "takes the regular expressions past the limit of %d, with their repeats written out", measure.MaxPatternSize)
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
			return fmt.Errorf("%s is not a semantic version", diag.Quote(clause))
		}
	}
	return nil
}

func checkAttribute(at diag.Scope, attribute string, report diag.Severity) {
	checkName(at, "attribute", attribute, maxNameBytes)
	if !strings.HasPrefix(attribute, "$") || slices.Contains(nodeProperties, attribute) {
		return
	}
	family, _, _ := strings.Cut(attribute, ".")
	switch {
	case !strings.HasSuffix(attribute, "}"):
		report(at, "attribute", "%s must end with a closing brace", diag.Quote(attribute))
	case family != "${attr" && family != "${meta" && family != "${device":
		report(at, "attribute", "%s is not known; use ${attr.NAME}, ${meta.NAME} or one of %s",
			diag.Quote(attribute), strings.Join(nodeProperties, ", "))
	}
}

// checkPreferences checks affinities and spreads, which only matter where the scheduler has a choice of nodes.
func checkPreferences(at diag.Scope, jobType string, affinities []*api.Affinity, spreads []*api.Spread) {
	if !checkListLength(at, "affinity", len(affinities)) || !checkListLength(at, "spread", len(spreads)) {
		return
	}
	for i, affinity := range affinities {
		at := at.InNth("affinity", i)
		checkHasChoice(at, jobType)
		checkAttribute(at, affinity.LTarget, diag.Scope.Warn)
		checkComparison(at, affinity.Operand, affinity.RTarget)
		at.Between("weight", int(*affinity.Weight), -100, 100)
		if *affinity.Weight == 0 {
			at.Refuse("weight", "must not be zero")
		}
	}
	for i, spread := range spreads {
		at := at.InNth("spread", i)
		checkHasChoice(at, jobType)
		checkSpread(at, spread)
	}
}

func checkHasChoice(at diag.Scope, jobType string) {
	switch jobType {
	case api.JobTypeSystem:
		refuseForType(at, "", jobType)
	case api.JobTypeSysbatch:
		at.Warn("", "has no effect: a sysbatch job runs on every node that fits")
	}
}

func checkSpread(at diag.Scope, spread *api.Spread) {
	checkAttribute(at, spread.Attribute, diag.Scope.Warn)
	at.Between("weight", int(*spread.Weight), 1, 100)
	checkListLength(at, "target", len(spread.SpreadTarget))
	values, total := seen[string]{}, 0
	for _, target := range spread.SpreadTarget {
		if values.again(target.Value) {
			at.Refuse("target", "%s is defined more than once", diag.Quote(target.Value))
		}
		total += int(target.Percent)
	}
	if total > 100 {
		at.Refuse("target", "percentages add up to %d, which is more than 100", total)
	}
}
