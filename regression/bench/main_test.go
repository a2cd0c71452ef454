package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestTableComparesMedians(t *testing.T) {
	rows, err := selectRows("start,submit,memory")
	must.NoError(t, err)
	rows[0].samples = map[string][]float64{drover: {0.1, 9, 0.2}, upstream: {1, 3}}
	rows[1].samples = map[string][]float64{drover: {0.1}, upstream: {1}}
	rows[2].samples = map[string][]float64{drover: {5e5}}

	var out strings.Builder
	printTable(&out, rows)

	for _, line := range []string{
		`200.0 ms +2000.0 ms +10.0x +8x met\n`,
		`100.0 ms +1000.0 ms +10.0x +20x MISSED\n`,
		`0.50 MB +- +- +50x\n`,
	} {
		must.RegexMatch(t, regexp.MustCompile(line), out.String())
	}
}

func TestUnknownMeasureIsNamed(t *testing.T) {
	_, err := selectRows("start,speed")
	must.ErrorContains(t, err, `"speed"`)
}
