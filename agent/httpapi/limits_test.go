package httpapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestBodyLimits(t *testing.T) {
	repeat := strings.Repeat
	for want, c := range map[string]struct {
		limit int
		body  func(n int) string
	}{
		"limit of 16 MiB":         {maxBodyBytes, func(n int) string { return `"` + repeat("a", n-2) + `"` }},
		"limit of 100 levels":     {maxBodyDepth, func(n int) string { return repeat("[", n) + repeat("]", n) }},
		"limit of 100000 objects": {maxBodyObjects, func(n int) string { return "[{}" + repeat(",{}", n-1) + "]" }},
		"limit of 1000000 values": {maxBodyValues, func(n int) string { return "[0" + repeat(",0", n-1) + "]" }},
	} {
		read := func(n int) error {
			raw := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/", strings.NewReader(c.body(n)))
			_, err := (&Request{Raw: raw, Writer: httptest.NewRecorder()}).JSONBody()
			return err
		}
		must.NoError(t, read(c.limit))
		err := read(c.limit + 1)
		must.ErrorContains(t, err, want)
		must.Eq(t, http.StatusRequestEntityTooLarge, statusOf(err))
	}
}

func TestFilterLimits(t *testing.T) {
	text := func(n int) string { return `ID == "` + strings.Repeat("a", n-len(`ID == ""`)) + `"` }
	pattern := func(n int) string { return `ID matches "` + strings.Repeat("a{1000}", n) + `"` }
	for want, c := range map[string]struct{ within, past string }{
		"longer than 16384 bytes": {text(maxFilterBytes), text(maxFilterBytes + 1)},
		"regular expressions":     {pattern(99), pattern(50) + " or not " + pattern(50)},
		"max number of expr":      {`((ID == "a"))`, strings.Repeat("(", 50) + `ID == "a"` + strings.Repeat(")", 50)},
		"second nested any or all": {
			`any A as a { any a.B as _, b { any C as c { any c.D as d { d == 1 } } } }`,
			`any A as a { any A as b { any A as c { c == 1 } } }`,
		},
	} {
		_, err := ParseFilter(c.within)
		must.NoError(t, err)
		_, err = ParseFilter(c.past)
		must.ErrorContains(t, err, want)
	}
}
