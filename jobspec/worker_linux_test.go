package jobspec

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness/race"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == WorkerMode {
		os.Exit(WorkerMain())
	}
	os.Exit(m.Run())
}

func TestParseInWorkerGivesWhatParseGives(t *testing.T) {
	src := withValue(`[1.5, 9007199254740993, "<é>"]`)
	parsed, err := Parse([]byte(src), Options{})
	must.NoError(t, err)
	want, err := json.Marshal(parsed.Job)
	must.NoError(t, err)
	got, err := ParseInWorker(t.Context(), &api.JobsParseRequest{JobHCL: src})
	must.NoError(t, err)
	must.Eq(t, string(want), string(got))
}

func TestWorkerLimits(t *testing.T) {
	megabyte := `format("%1000000s", "")`
	for want, c := range map[string]struct {
		cpu time.Duration
		src string
	}{
		"limit of 1s of CPU time": {time.Second, withValue(`setunion([for i in range(1000) : 1 + i * 1e-20])`)},
		"limit of 256 MiB of memory": {time.Minute, "job j {\nname = " + megabyte + "\ngroup g {\n" +
			strings.Repeat("service {}\n", 1000) + "}\n}"},
		"limit of 16 MiB as JSON": {time.Minute, withValue(`replace(` + megabyte + `, " ", "<<<")`)},
		"input.hcl:1,":            {time.Minute, "job {"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if race.Enabled() && strings.HasSuffix(want, "of memory") {
				t.Skip("the race detector takes a limit on memory for a fault of its own")
			}
			_, err := workerRequest{Request: api.JobsParseRequest{JobHCL: c.src, Canonicalize: true}, CPU: c.cpu, Memory: 256 << 20}.run(t.Context())
			must.True(t, errors.As(err, new(InvalidError)), must.Sprint(err))
			must.ErrorContains(t, err, want)
		})
	}
}
