package lookup

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestEvenDigits(t *testing.T) {
	for prefix, want := range map[string]string{"ab": "ab", "abc": "ab", "abcdef01-": "abcdef01", "abcdef01-2": "abcdef01", "abcdef01-23": "abcdef01-23"} {
		must.Eq(t, want, evenDigits(prefix))
	}
}
