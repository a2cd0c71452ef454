package schema

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestByteSize(t *testing.T) {
	for s, want := range map[string]int{"0": 0, "512": 512, "1M": 1e6, "1mb": 1e6, "1.5 KiB": 1536, "1GiB": 1 << 30} {
		got, err := ByteSize(s)
		must.NoError(t, err)
		must.Eq(t, want, got)
	}
}
