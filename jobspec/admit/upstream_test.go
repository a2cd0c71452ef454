package admit

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

var record = flag.String("record", "",
	"rewrite testdata/upstream.jsonl from the disposable upstream server at this address (num_schedulers = 0)")

const recordingPath = "testdata/upstream.jsonl"

// recording is what upstream 1.11.3 made of a case.
type recording struct {
	Name    string
	Outcome outcome
	// Stored holds the values in which the stored job differs from the first case's; null stands for zero.
	Stored map[string]any `json:",omitempty"`
}

var setByServer = regexp.MustCompile(`^(Status|SubmitTime|\w+Index)$|Scaling[\w.]*\.(ID|\w+Index)$`)

// nonZeroValues flattens a job to paths and values. Null, zero and empty are all left out.
func nonZeroValues(t *testing.T, job *api.Job) map[string]any {
	flat := map[string]any{}
	var visit func(path string, v any)
	visit = func(path string, v any) {
		switch v := v.(type) {
		case map[string]any:
			for key, child := range v {
				visit(path+"."+key, child)
			}
		case []any:
			for i, child := range v {
				visit(path+"."+strconv.Itoa(i), child)
			}
		default:
			if v != nil && v != "" && v != 0.0 && v != false && !setByServer.MatchString(path[1:]) {
				flat[path[1:]] = v
			}
		}
	}
	visit("", decode[any](t, encode(t, job)))
	return flat
}

func changes(base, values map[string]any) map[string]any {
	changed := maps.Clone(values)
	for path, old := range base {
		if changed[path] = values[path]; values[path] == old {
			delete(changed, path)
		}
	}
	return changed
}

func recordUpstream(t *testing.T, cases []jobCase) {
	client, err := api.NewClient(&api.Config{Address: *record})
	must.NoError(t, err)
	var text strings.Builder
	var base map[string]any
	for _, c := range cases {
		r := recording{Name: c.name, Outcome: rejected}
		job := c.build(t)
		if response, _, err := client.Jobs().Register(job, nil); err != nil {
			must.StrContains(t, err.Error(), "Unexpected response code")
		} else {
			stored, _, err := client.Jobs().Info(*job.ID, nil)
			must.NoError(t, err)
			_, _, err = client.Jobs().Deregister(*job.ID, true, nil)
			must.NoError(t, err)
			r.Outcome, r.Stored = accepted, changes(base, nonZeroValues(t, stored))
			if response.Warnings != "" {
				r.Outcome = warned
			}
			if base == nil {
				base = r.Stored
			}
			if result, err := Job(job, Options{}); err == nil {
				must.Eq(t, result.Spec, admitted(t, stored, Options{}).Spec, must.Sprint("read back: ", c.name))
			}
		}
		text.WriteString(encode(t, r) + "\n")
	}
	must.NoError(t, os.WriteFile(recordingPath, []byte(text.String()), 0o644))
}

func TestAgreesWithUpstream(t *testing.T) {
	cases := readCases(t)
	if *record != "" {
		recordUpstream(t, cases)
	}
	recordings := map[string]recording{}
	for line := range strings.Lines(readFile(t, recordingPath)) {
		r := decode[recording](t, line)
		recordings[r.Name] = r
	}
	must.MapLen(t, len(cases), recordings)

	base := recordings[cases[0].name].Stored
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			upstream := recordings[c.name]
			must.NotEq(t, upstream.Outcome, c.Drover, must.Sprint("this is no difference"))
			result, err := Job(c.build(t), Options{})
			must.Eq(t, cmp.Or(c.Drover, upstream.Outcome), outcomeOf(result), must.Sprint(err))
			if err != nil || upstream.Outcome == rejected {
				return
			}
			values := nonZeroValues(t, result.Spec)
			if i > 0 {
				values = changes(base, values)
			}
			must.MapEq(t, upstream.Stored, values, must.Sprint(upstream.Stored, values))
		})
	}
}

func outcomeOf(result *Result) outcome {
	switch {
	case result == nil:
		return rejected
	case len(result.Warnings) > 0:
		return warned
	}
	return accepted
}

// Each line holds a submitted job and upstream's answer to GET /v1/job/:id for it, whole.
func TestJobReadBackFromUpstreamIsUnchanged(t *testing.T) {
	for line := range strings.Lines(readFile(t, "testdata/readback.jsonl")) {
		pair := decode[struct{ Submitted, Stored *api.Job }](t, line)
		must.Eq(t, admitted(t, pair.Submitted, Options{}), admitted(t, pair.Stored, Options{}))
	}
}
