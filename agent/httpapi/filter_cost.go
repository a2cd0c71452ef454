package httpapi

import (
	"fmt"
	"slices"

	"github.com/hashicorp/go-bexpr/grammar"

	"github.com/drover/drover/internal/measure"
)

// checkFilterCost refuses an expression that is short, but far from cheap to apply.
func checkFilterCost(expression string) error {
	tree, err := grammar.Parse("", []byte(expression), grammar.MaxExpressions(maxFilterSteps))
	if err != nil {
		return err
	}
	return new(filterCost).add(tree.(grammar.Expression), nil, false)
}

type filterCost struct{ patterns int }

// add checks a subexpression. loop is the any or all around it, or nil. A nested loop that
// does not iterate over the outer loop's element multiplies the work.
func (c *filterCost) add(part grammar.Expression, loop *grammar.CollectionExpression, multiplied bool) error {
	switch part := part.(type) {
	case *grammar.UnaryExpression:
		return c.add(part.Operand, loop, multiplied)
	case *grammar.BinaryExpression:
		if err := c.add(part.Left, loop, multiplied); err != nil {
			return err
		}
		return c.add(part.Right, loop, multiplied)
	case *grammar.CollectionExpression:
		apart := loop != nil && !readsElement(part.Selector, loop.NameBinding)
		if apart && multiplied {
			return fmt.Errorf("the loop over %s is the second nested any or all that ignores the element around it; the limit is one", part.Selector)
		}
		return c.add(part.Inner, part, multiplied || apart)
	case *grammar.MatchExpression:
		if part.Operator == grammar.MatchMatches || part.Operator == grammar.MatchNotMatches {
			size, _ := measure.Pattern(part.Value.Raw) // applying the filter reports a bad one
			if c.patterns += size; c.patterns > measure.MaxPatternSize {
				return fmt.Errorf("its regular expressions are larger than the limit of %d, with their repeats written out", measure.MaxPatternSize)
			}
		}
	}
	return nil
}

func readsElement(selector grammar.Selector, names grammar.CollectionNameBinding) bool {
	return len(selector.Path) > 0 && selector.Path[0] != "" && slices.Contains([]string{names.Default, names.Value}, selector.Path[0])
}
