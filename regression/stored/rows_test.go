package stored

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func decode(t *testing.T, text []byte, into any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must.NoError(t, decoder.Decode(into))
}

// rows reads a file of "operator snapshot save" as plain JSON, by table. Going through
// Drover's own types would hide a field that they have lost.
func rows(t *testing.T, file string) map[string][]any {
	tables := map[string][]any{}
	var jobs []any
	for line := range bytes.Lines(gunzip(t, file)) {
		if !bytes.HasPrefix(line, []byte(`{"Table":`)) {
			continue
		}
		var record struct {
			Table string
			Job   int
			Row   any
		}
		switch decode(t, line, &record); {
		case record.Table == "job":
			jobs = append(jobs, record.Row)
		case record.Job > 0:
			tables[record.Table] = append(tables[record.Table], map[string]any{"Row": record.Row, "Job": jobs[record.Job-1]})
		default:
			tables[record.Table] = append(tables[record.Table], record.Row)
		}
	}
	return tables
}

// losses lists what old JSON has and new JSON lacks or has changed. New fields are no loss.
func losses(path string, before, after any) (lost []string) {
	switch before := before.(type) {
	case nil:
	case map[string]any:
		fields, _ := after.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(before)) {
			lost = append(lost, losses(path+"."+name, before[name], fields[name])...)
		}
	case []any:
		items, _ := after.([]any)
		if len(items) != len(before) {
			return []string{fmt.Sprintf("%s had %d items and has %d", path, len(before), len(items))}
		}
		for i := range before {
			lost = append(lost, losses(fmt.Sprintf("%s[%d]", path, i), before[i], items[i])...)
		}
	default:
		if omitted := after == nil && (reflect.ValueOf(before).IsZero() || before == json.Number("0")); before != after && !omitted {
			return []string{fmt.Sprintf("%s was %v and is %v", path, before, after)}
		}
	}
	return lost
}

// checkRows requires each row of a set's backup, with every field, in a backup taken now.
func checkRows(t *testing.T, s set, takenNow string) {
	now := rows(t, takenNow)
	for table, stored := range rows(t, s.file(snapshotFile)) {
		for _, row := range stored {
			if table == "marks" && row.(map[string]any)["Name"] == "applied" {
				continue // it moves with every write
			}
			nearest := []string{table + " is empty"}
			for i, candidate := range now[table] {
				if lost := losses(table, asSealed(table, row, candidate), candidate); i == 0 || len(lost) < len(nearest) {
					nearest = lost
				}
			}
			test.SliceEmpty(t, nearest, test.Sprint(nearest))
		}
	}
}

func TestLossesAreFoundAndAdditionsAreNot(t *testing.T) {
	const stored = `{"A": 9007199254740993, "B": {"C": ["x", "y"]}, "D": false}`
	for now, want := range map[string][]string{
		`{"A": 9007199254740993, "B": {"C": ["x", "y"], "New": 1}}`: nil,
		`{"A": 9007199254740992, "B": {"C": ["x", "y"]}}`:           {".A was 9007199254740993 and is 9007199254740992"},
		`{"A": 9007199254740993, "Renamed": {"C": ["x", "y"]}}`:     {".B.C had 2 items and has 0"},
		`{"A": 9007199254740993, "B": {"C": ["x", ""]}, "D": true}`: {".B.C[1] was y and is ", ".D was false and is true"},
	} {
		var before, after any
		decode(t, []byte(stored), &before)
		decode(t, []byte(now), &after)
		must.Eq(t, want, losses("", before, after))
	}
}
