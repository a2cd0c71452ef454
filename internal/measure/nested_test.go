package measure

import (
	"testing"

	"github.com/shoenig/test"
)

func TestNestedBytes(t *testing.T) {
	for text, want := range map[string]int{`"[[["`: 0, `[1]`: 2, `[[1]]`: 6, `["\"]"]`: 6, `]][1`: 2} {
		test.Eq(t, want, NestedBytes(text), test.Sprint(text))
	}
}
