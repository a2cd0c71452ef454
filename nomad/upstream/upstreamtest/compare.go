package upstreamtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/nomad/state"
)

// rows has each row's JSON, by its table and name.
type rows map[place]string

// A place is a row, or one of its fields.
type place struct{ table, row, field string }

func rowsOf(t testing.TB, store *state.Store, problems []string) rows {
	all := rows{}
	for _, problem := range problems {
		all[place{table: "problems", row: problem}] = "{}"
	}
	if store == nil {
		return all
	}
	var saved bytes.Buffer
	must.NoError(t, store.View().Save(&saved))
	jobs := []string{""}
	for line := range bytes.Lines(saved.Bytes()) {
		if line[0] != '{' {
			continue
		}
		var record struct {
			Table string
			Job   int
			Row   struct {
				Namespace, ID, Name, Path, AccessorID, AllocID, KeyID, NodeID string
				Volume                                                        struct{ ID string }
				Version                                                       json.RawMessage
				JobModifyIndex                                                uint64
			}
		}
		must.NoError(t, json.Unmarshal(line, &record))
		row := record.Row
		name := strings.Join(strings.Fields(fmt.Sprintln(row.Namespace, row.ID, row.Name, row.Path, row.AccessorID, row.AllocID, row.KeyID, row.NodeID, row.Volume.ID)), " ")
		if record.Table == "job" || record.Table == "job_sources" {
			name = fmt.Sprintf("%s %s of %d", name, row.Version, row.JobModifyIndex)
		}
		if record.Table == "job" {
			jobs = append(jobs, name)
		}
		_, content, _ := strings.Cut(strings.TrimSuffix(string(line), "}\n"), `,"Row":`)
		// The number by which a row refers to its job depends on the other rows.
		all[place{table: record.Table, row: cmp.Or(name, jobs[record.Job])}] = fmt.Sprintf(`{"Job":%q,"":%s}`, jobs[record.Job], cmp.Or(content, "null"))
	}
	// Each conversion seals a variable anew.
	for v := range store.View().VariablesByPrefix("*", "") {
		if v.Sealed != nil {
			aead, err := store.View().RootKey(v.Sealed.KeyID).Cipher()
			must.NoError(t, err)
			plain, err := aead.Open(nil, nil, v.Sealed.Data, v.Binding())
			must.NoError(t, err)
			all[place{table: "items", row: v.Namespace + " " + v.Path}] = string(plain)
		}
	}
	return all
}

// values has each field that is not zero.
type values map[place]string

func valuesOf(t testing.TB, at place, row string) values {
	var value any
	decoder := json.NewDecoder(strings.NewReader(row))
	decoder.UseNumber()
	must.NoError(t, decoder.Decode(&value))
	all := values{}
	all.add(at, value)
	return all
}

func (v values) add(at place, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, element := range value {
			v.add(place{at.table, at.row, strings.TrimSuffix(at.field+"."+name, ".")}, element)
		}
	case []any:
		for i, element := range value {
			v.add(place{at.table, at.row, at.field + "." + strconv.Itoa(i)}, element)
		}
	case nil:
	default:
		if text := fmt.Sprint(value); text != "" && text != "0" && text != "false" {
			v[at] = text
		}
	}
}

var (
	// onlyInLog matches, as "TABLE.FIELD", what no snapshot of upstream has.
	onlyInLog = regexp.MustCompile(`^settings\.Autopilot\.|^acl_one_time_tokens`)
	// ownClock matches the times that each server takes from its own clock as it applies an entry.
	ownClock = regexp.MustCompile(`^job_activity\.LastLaunch$|^deployments\..*\.RequireProgressBy$|^csi_plugins\.(Create|Modify)Time$`)
)

func alike(name, want, got string) bool {
	if want == got || onlyInLog.MatchString(name) || name == "variables.Sealed.Data" {
		return true
	}
	// Releases differ in when they touch these. A higher index only wakes a blocking query once more.
	if name == "job.ModifyIndex" || name == "csi_plugins.ModifyIndex" {
		return len(got) > len(want) || len(got) == len(want) && got > want
	}
	// Drover shows this default for a pool that has none.
	if name == "node_pools.NodeIdentityTTL" {
		return want == "24h0m0s" && got == ""
	}
	if ownClock.MatchString(name) {
		a, errA := time.Parse(time.RFC3339, want)
		b, errB := time.Parse(time.RFC3339, got)
		// 1.7 has no times for plugins.
		return errA == nil && errB == nil && (a.Sub(b).Abs() < time.Minute || a.IsZero() && strings.HasPrefix(name, "csi_plugins"))
	}
	return false
}

// differences has the earliest of each, since one fault shows at every later point.
type differences map[place]string

func (d differences) add(t testing.TB, from, to uint64, want, got rows) {
	note := func(at place, want, got string) {
		if !alike(at.table+at.field, want, got) {
			d[at] = fmt.Sprintf("entries %4d to %4d: %s %s %s: upstream has %.100q, and the replay %.100q", from+1, to, at.table, at.row, at.field, want, got)
		}
	}
	for _, row := range keysOfBoth(want, got) {
		if (want[inEveryState] == "") != (got[inEveryState] == "") && row.table != "problems" {
			continue
		} else if want[row] == "" || got[row] == "" {
			note(row, fmt.Sprint(len(want[row]), " bytes"), fmt.Sprint(len(got[row]), " bytes"))
		} else if want[row] != got[row] {
			a, b := valuesOf(t, row, want[row]), valuesOf(t, row, got[row])
			// Upstream's snapshot can have scaling events that came while it was being written.
			if index, _ := strconv.ParseUint(a[place{row.table, row.row, ".ModifyIndex"}], 10, 64); row.table == "job_activity" && index > to {
				continue
			}
			for _, field := range keysOfBoth(a, b) {
				note(field, a[field], b[field])
			}
		}
	}
}

// inEveryState is missing only if there are problems, which are then all that is compared.
var inEveryState = place{table: "namespaces", row: "default"}

func keysOfBoth(a, b map[place]string) []place {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.Collect(maps.Keys(both))
}

func (d differences) report(t testing.TB) {
	const mostShown = 40
	if all := slices.Sorted(maps.Values(d)); len(all) > 0 {
		t.Errorf("%d values differ:\n%s", len(all), strings.Join(all[:min(len(all), mostShown)], "\n"))
	}
}
