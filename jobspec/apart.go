package jobspec

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/confine"
)

const (
	// workerName is the first and only argument of a process that parses one file.
	workerName = "nomad-parse-worker"
	// maxParsedBytes is more than any request could submit.
	maxParsedBytes = 16 << 20
	workerPatience = 2 * time.Minute
)

// An order is what a worker reads, and a verdict what it writes.
type (
	order struct {
		Request api.JobsParseRequest
		CPU     time.Duration
		Memory  int
	}
	verdict struct {
		Job     []byte
		Problem string
	}
)

// Problem is an error for which the job file is to blame.
type Problem string

func (p Problem) Error() string { return string(p) }

// ParseApart returns the JSON of a job file that an agent was sent. It works in a process
// of its own, with no files and no environment: the budget cannot interrupt a library,
// and some calls, such as one that makes a set of nearly equal numbers, take hours.
func ParseApart(ctx context.Context, request *api.JobsParseRequest) (json.RawMessage, error) {
	return order{Request: *request, CPU: 10 * time.Second, Memory: 1 << 30}.give(ctx)
}

func (o order) give(ctx context.Context) (json.RawMessage, error) {
	binary, err := confine.OwnBinary()
	if err != nil {
		return nil, err
	}
	var in, out, complaint bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(o); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, workerPatience)
	defer cancel()
	worker := exec.CommandContext(ctx, binary)
	worker.Args, worker.Dir, worker.Env = []string{workerName}, "/", []string{"GOMAXPROCS=1"}
	worker.Stdin, worker.Stdout, worker.Stderr = &in, &out, &complaint

	var got verdict
	if err = worker.Run(); err == nil {
		err = gob.NewDecoder(&out).Decode(&got)
	}
	has := func(text string) bool { return strings.Contains(complaint.String(), text) }
	switch state := worker.ProcessState; {
	case err == nil && got.Problem != "":
		return nil, Problem(got.Problem)
	case err == nil:
		return got.Job, nil
	case state != nil && state.UserTime()+state.SystemTime() > o.CPU*3/4:
		return nil, Problem(fmt.Sprintf("it takes more than the limit of %v of CPU time", o.CPU))
	case has("out of memory"), has("cannot allocate memory"), has("stack overflow"):
		return nil, Problem(fmt.Sprintf("it takes more than the limit of %d MiB of memory", o.Memory>>20))
	}
	return nil, fmt.Errorf("the process that parses the job failed: %w", err)
}

// A test binary can be a worker too, since this runs before any main.
func init() {
	if len(os.Args) != 1 || os.Args[0] != workerName {
		return
	}
	var given order
	if gob.NewDecoder(os.Stdin).Decode(&given) != nil {
		os.Exit(1)
	}
	confine.Self(given.CPU, given.Memory)
	if gob.NewEncoder(os.Stdout).Encode(judge(given.Request)) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func judge(request api.JobsParseRequest) verdict {
	parsed, err := Parse([]byte(request.JobHCL), Options{VarText: request.Variables})
	if err != nil {
		return verdict{Problem: err.Error()}
	}
	if request.Canonicalize {
		parsed.Job.Canonicalize()
	}
	job, err := json.Marshal(parsed.Job)
	if err != nil {
		return verdict{Problem: err.Error()}
	}
	if len(job) > maxParsedBytes {
		return verdict{Problem: fmt.Sprintf("the job takes more than the limit of %d MiB as JSON", maxParsedBytes>>20)}
	}
	return verdict{Job: job}
}
