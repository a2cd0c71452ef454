package jobspec

import (
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// MaxFileBytes is the size of the largest job file, variables file, or file
// that a function reads.
const MaxFileBytes = 4 << 20

const (
	maxTokens         = 300_000       // words and symbols in one file
	maxJoinedBytes    = 12e9          // one heredoc of about 20,000 lines
	maxNesting        = 100           // of blocks, brackets and values
	maxChain          = 1000          // operations in one expression that depend on one another
	maxElements       = 10000         // in one collection
	maxEvalDepth      = 10 * maxChain // expressions in progress, through all locals
	maxBlocks         = 50000         // after dynamic blocks are expanded
	maxNumberDigits   = 1000
	longDigits        = 20 * maxNumberDigits
	maxNumberExponent = 3322 // binary; about 1e1000

	// Every expression counts its whole result against these each time that it
	// is evaluated, so a value built by doubling cannot hide its real size.
	maxValues    = 5_000_000
	maxTextBytes = 64 << 20

	// A backstop for work inside the libraries that the counts underestimate.
	maxDuration = 30 * time.Second
)

// budget counts the work done on one job, and reports an error when it passes a limit.
type budget struct {
	report

	values, textBytes, blocks int
	depth                     int       // of the expressions being evaluated
	at                        hcl.Range // of the innermost of them
	joinedBytes               int64
	deadline                  time.Time

	call      call
	callLimit size
}

func newBudget() budget {
	return budget{deadline: time.Now().Add(maxDuration), callLimit: maxCallSize}
}

func (b *budget) exceed(at hcl.Range, format string, args ...any) {
	summary := "Limit exceeded"
	if b.call.name != "" {
		summary += " in " + b.call.name + "()"
	}
	b.stop(at, summary, format, args...)
}

// spend counts work, and reports whether evaluation may go on.
func (b *budget) spend(at hcl.Range, values, textBytes int) bool {
	b.values += values
	b.textBytes += textBytes
	switch {
	case b.stopped:
	case b.values > maxValues:
		b.exceed(at, "The job's expressions compute more than %d values.", maxValues)
	case b.textBytes > maxTextBytes:
		b.exceed(at, "The job's expressions compute more than %d MiB of text.", maxTextBytes>>20)
	}
	return !b.stopped
}

func (b *budget) spendBlock(at hcl.Range, textBytes int) bool {
	if b.blocks++; b.blocks > maxBlocks {
		b.exceed(at, "The job expands to more than %d blocks.", maxBlocks)
	}
	return b.spend(at, 1, textBytes)
}

func (b *budget) spendValue(at hcl.Range, value cty.Value) bool {
	if time.Until(b.deadline) < 0 {
		b.exceed(at, "Evaluating the job takes more than %s.", maxDuration)
	}
	return b.spendNested(at, value, 0)
}

func (b *budget) spendNested(at hcl.Range, value cty.Value, depth int) bool {
	switch {
	case value == cty.NilVal || !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		// Any string may be converted to a number, in quadratic time.
		if text := value.AsString(); len(text) > longDigits && strings.Trim(text[:longDigits], "+-.0123456789") == "" {
			b.exceed(at, "A number has more than %d digits.", maxNumberDigits)
		}
		return b.spend(at, 1, len(value.AsString()))
	case value.Type() == cty.Number:
		return b.checkNumber(at, value) && b.spend(at, 1, longDigitsOf(value))
	case value.CanIterateElements():
		b.spendElements(at, value, depth)
	}
	return b.spend(at, 1, 0)
}

func (b *budget) spendElements(at hcl.Range, collection cty.Value, depth int) {
	if depth >= maxNesting {
		b.exceed(at, "A value is nested more than %d levels deep.", maxNesting)
		return
	}
	if !b.checkLength(at, collection.LengthInt()) {
		return
	}
	named := hasKeys(collection)
	for key, element := range collection.Elements() {
		if named {
			b.textBytes += len(key.AsString())
		}
		if !b.spendNested(at, element, depth+1) {
			return
		}
	}
}

func (b *budget) checkLength(at hcl.Range, elements int) bool {
	if elements > maxElements {
		b.exceed(at, "A collection has more than %d elements.", maxElements)
	}
	return !b.stopped
}

// checkNumber refuses a number, or a string about to be used as one, that
// would take very long to add or print, such as 1e999999999.
func (b *budget) checkNumber(at hcl.Range, value cty.Value) bool {
	if !value.IsKnown() || value.IsNull() {
		return !b.stopped
	}
	if value.Type() == cty.String {
		if len(value.AsString()) > maxNumberDigits {
			b.exceed(at, "A number has more than %d digits.", maxNumberDigits)
		} else if number, err := cty.ParseNumberVal(value.AsString()); err == nil {
			value = number
		}
	}
	if value.Type() == cty.Number {
		if exponent := value.AsBigFloat().MantExp(nil); max(exponent, -exponent) > maxNumberExponent {
			b.exceed(at, "A number has more than %d digits.", maxNumberDigits)
		}
	}
	return !b.stopped
}
