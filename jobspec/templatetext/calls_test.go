package templatetext

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestCalls(t *testing.T) {
	for text, want := range map[string][]string{
		`key "a" {{ key "b" }} [[/* key "c" */]] [[ .key ]] [[ $key := "key" ]]`:                 nil,
		`[[ if a "1" ]][[ b ]][[ else if c ]][[ else ]][[ (d "2").X ]][[ end ]]`:                 {"a 1", "b", "c", "d 2"},
		`[[- range a 3 (b "1") "2" -]][[ break ]][[ end ]][[ with c "3" | d "4" ]][[ end ]]`:     {"a", "b 1", "c 3", "d"},
		`[[ define "x" ]][[ a b ]][[ end ]][[ template "x" ]][[ template "x" c ]][[ .M d "5" ]]`: {"a", "b", "c", "d"},
	} {
		var got []string
		for _, call := range Calls(text, "[[", "]]") {
			got = append(got, strings.Join(append([]string{call.Func}, call.Texts...), " "))
		}
		must.SliceContainsAll(t, want, got, must.Sprint(text))
	}
}
