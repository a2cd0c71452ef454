package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

var (
	uuid      = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	timestamp = regexp.MustCompile(`[12]\d{3}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`)
	childJob  = regexp.MustCompile(`(dispatch|periodic)-\d+(-[0-9a-f]{8})?`)
	indexText = regexp.MustCompile(`(index: )\d+`)
	checkID   = regexp.MustCompile(`^[0-9a-f]{32}$`)
	// port has the ranges that the harness hands out.
	port = regexp.MustCompile(`(^|127\.0\.0\.1:)[1-4]\d{4}\b`)

	indexKey = regexp.MustCompile(`Index$`)
	timeKey  = regexp.MustCompile(`(Time|Timestamp|UpdatedAt)$`)
	portKey  = regexp.MustCompile(`^(Port|port|Value|M..DynamicPort)$`)
)

// normalise gives an answer as one tree, without what differs from run to run.
// Zeros stay, so an index or a time that only one side sets is a difference.
func (s *site) normalise(st step, a answer) any {
	header := map[string]any{}
	for name, values := range a.header {
		header[name] = strings.Join(values, ", ")
	}
	// These follow from the clock and from the size of the body.
	delete(header, "Date")
	delete(header, "Content-Length")

	if list, ok := a.body.([]any); ok && st.has("sort") {
		slices.SortStableFunc(list, func(a, b any) int {
			x, _ := field(a, st.one("sort"))
			y, _ := field(b, st.one("sort"))
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		})
	}
	n := normaliser{site: s, vary: strings.Fields(st.one("vary")), opaque: strings.Fields(st.one("opaque"))}
	body := n.value("", a.body)
	if st.has("shape") {
		body = shape(a.body)
	}
	return map[string]any{"status": a.status, "header": n.value("", header), "body": body}
}

type normaliser struct {
	*site
	// Of the fields that these name, only the shape counts, or only the type.
	vary, opaque []string
}

func (n normaliser) value(key string, value any) any {
	if slices.Contains(n.vary, key) {
		return shape(value)
	} else if slices.Contains(n.opaque, key) {
		return fmt.Sprintf("<%T>", value)
	}
	switch value := value.(type) {
	case map[string]any:
		result := map[string]any{}
		for key, item := range value {
			result[n.text(key)] = n.value(key, item)
		}
		return result
	case []any:
		result := make([]any, len(value))
		for i, item := range value {
			result[i] = n.value(key, item)
		}
		return result
	case json.Number:
		switch {
		case value == "0":
		case indexKey.MatchString(key):
			return "<index>"
		case timeKey.MatchString(key) && len(value) >= len("1700000000") && value[0] == '1' && strings.Trim(string(value[1:]), "0") != "":
			return fmt.Sprintf("<time of %d digits>", len(value))
		case portKey.MatchString(key) && port.MatchString(string(value)):
			return "<port>"
		}
	case string:
		if _, err := strconv.Atoi(value); err == nil && value != "0" && indexKey.MatchString(key) {
			return "<index>"
		}
		return n.text(value)
	}
	return value
}

// text names the IDs that the script has kept, so that a reference to the wrong object is a difference.
func (n normaliser) text(text string) string {
	text = uuid.ReplaceAllStringFunc(text, func(id string) string {
		for _, name := range slices.Sorted(maps.Keys(n.values)) {
			if n.values[name] == id {
				return "@" + name
			}
		}
		return "<id>"
	})
	text = strings.ReplaceAll(text, n.Dir, "@dir")
	text = indexText.ReplaceAllString(text, "${1}<index>")
	text = checkID.ReplaceAllString(text, "<check>")
	text = timestamp.ReplaceAllString(text, "<time>")
	text = childJob.ReplaceAllString(text, "$1-<launch>")
	return port.ReplaceAllString(text, "$1<port>")
}

// shape keeps the names and types of fields, and the first item of each list.
func shape(value any) any {
	switch value := value.(type) {
	case map[string]any:
		result := map[string]any{}
		for key, item := range value {
			result[key] = shape(item)
		}
		return result
	case []any:
		if len(value) > 0 {
			return []any{shape(value[0])}
		}
	case json.Number:
		return "<number>"
	case string:
		return "<string>"
	case bool:
		return "<bool>"
	}
	return value
}

// absent stands for a field or an item that one side does not have.
type absent struct{}

func show(value any) string {
	if value == (absent{}) {
		return "absent"
	}
	return encode(value)
}

// differences lists where two trees part, each as "path: upstream's -> Drover's".
func differences(path string, failed bool, theirs, ours any) (found []string) {
	a, theyHaveParts := parts(theirs)
	b, weHaveParts := parts(ours)
	if theyHaveParts && weHaveParts && show(theirs)[0] == show(ours)[0] {
		keys := slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			found = append(found, differences(strings.TrimPrefix(path+"."+key, "."), failed, part(a, key), part(b, key))...)
		}
		return found
	}
	if show(theirs) == show(ours) || path == "body" && failed && saysAsMuch(theirs, ours) {
		return nil
	}
	return []string{fmt.Sprintf("%s: %s -> %s", path, show(theirs), show(ours))}
}

func parts(value any) (map[string]any, bool) {
	list, ok := value.([]any)
	if !ok {
		object, ok := value.(map[string]any)
		return object, ok
	}
	items := map[string]any{}
	for i, item := range list {
		items[strconv.Itoa(i)] = item
	}
	return items, true
}

func part(parts map[string]any, key string) any {
	if value, ok := parts[key]; ok {
		return value
	}
	return absent{}
}

// saysAsMuch lets an error add to upstream's words, which are all that a client can look for.
func saysAsMuch(theirs, ours any) bool {
	a, _ := theirs.(string)
	b, _ := ours.(string)
	return a != "" && strings.Contains(b, a)
}

// A knownDifference is a pattern in differences.txt, which stands below its reason.
type knownDifference struct {
	step
	pattern *regexp.Regexp
	seen    bool
}

func readKnown(t *testing.T) (known []*knownDifference) {
	for _, reason := range readScript(t, "differences.txt") {
		must.SliceNotEmpty(t, reason.options, must.Sprint(reason.at, ": a reason needs a difference below it"))
		for _, line := range reason.options {
			for _, line.text = range expand(line.text) {
				known = append(known, &knownDifference{step: line, pattern: glob(line.text)})
			}
		}
	}
	return known
}

var alternatives = regexp.MustCompile(`\{\{(.*?)\}\}`)

// expand makes a pattern of each choice in {{a,b}}, so that each has to occur.
func expand(pattern string) (patterns []string) {
	at := alternatives.FindStringSubmatchIndex(pattern)
	if at == nil {
		return []string{pattern}
	}
	for choice := range strings.SplitSeq(pattern[at[2]:at[3]], ",") {
		patterns = append(patterns, expand(pattern[:at[0]]+choice+pattern[at[1]:])...)
	}
	return patterns
}

func excuse(known []*knownDifference, line string) bool {
	i := slices.IndexFunc(known, func(k *knownDifference) bool { return k.pattern.MatchString(line) })
	if i >= 0 {
		known[i].seen = true
	}
	return i >= 0
}

func TestComparisonSeesEachKindOfDifference(t *testing.T) {
	for _, c := range []struct{ theirs, ours, want string }{
		{`{"a":[1,{"b":null}]}`, `{"a":[1,{"b":null}]}`, ``},
		{`{"a":null}`, `{}`, `body.a: null -> absent`},
		{`{"a":[]}`, `{"a":{}}`, `body.a: [] -> {}`},
		{`[1]`, `[1,2]`, `body.1: absent -> 2`},
		{`{"a":1}`, `{"a":"1"}`, `body.a: 1 -> "1"`},
		{`"not found"`, `"not found: web"`, ``},
		{`"not found"`, `"unknown"`, `body: "not found" -> "unknown"`},
	} {
		theirs, err := decode([]byte(c.theirs))
		must.NoError(t, err)
		ours, err := decode([]byte(c.ours))
		must.NoError(t, err)
		test.Eq(t, c.want, strings.Join(differences("body", true, theirs, ours), "\n"))
	}
}
