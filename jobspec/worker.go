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

// WorkerMode is the first argument of a process that parses one job file. A program
// that calls ParseInWorker must hand such a process to WorkerMain.
//
// It looks like a flag, so that a test binary that does not handle it fails on an
// unknown flag. Otherwise it would run its tests, and they would start more workers.
const WorkerMode = "-parse-worker"

const (
	// workerName is how a worker appears in a list of processes.
	workerName = "nomad-parse-worker"
	// maxParsedBytes is more than any request could submit.
	maxParsedBytes = 16 << 20
	workerTimeout  = 2 * time.Minute
)

// A worker reads a workerRequest from stdin and writes a workerResponse to stdout, both as gob.
type (
	workerRequest struct {
		Request api.JobsParseRequest
		CPU     time.Duration
		Memory  int
	}
	workerResponse struct {
		Job   []byte
		Error string
	}
)

// InvalidError is an error in the job file, as opposed to a failure of the worker.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

// ParseInWorker returns the JSON of a job file that an agent was sent. It parses in a child
// process with limits on CPU and memory, no files and no environment. The budget alone cannot
// interrupt a library call, and some, such as building a set of nearly equal numbers, take hours.
func ParseInWorker(ctx context.Context, request *api.JobsParseRequest) (json.RawMessage, error) {
	return workerRequest{Request: *request, CPU: 10 * time.Second, Memory: 1 << 30}.run(ctx)
}

func (r workerRequest) run(ctx context.Context) (json.RawMessage, error) {
	binary, err := confine.OwnBinary()
	if err != nil {
		return nil, err
	}
	var in, out, stderr bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(r); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	worker := exec.CommandContext(ctx, binary)
	worker.Args, worker.Dir, worker.Env = []string{workerName, WorkerMode}, "/", []string{"GOMAXPROCS=1"}
	worker.Stdin, worker.Stdout, worker.Stderr = &in, &out, &stderr

	var got workerResponse
	if err = worker.Run(); err == nil {
		err = gob.NewDecoder(&out).Decode(&got)
	}
	has := func(text string) bool { return strings.Contains(stderr.String(), text) }
	switch state := worker.ProcessState; {
	case err == nil && got.Error != "":
		return nil, InvalidError(got.Error)
	case err == nil:
		return got.Job, nil
	case state != nil && state.UserTime()+state.SystemTime() > r.CPU*3/4:
		return nil, InvalidError(fmt.Sprintf("it takes more than the limit of %v of CPU time", r.CPU))
	case has("out of memory"), has("cannot allocate memory"), has("stack overflow"):
		return nil, InvalidError(fmt.Sprintf("it takes more than the limit of %d MiB of memory", r.Memory>>20))
	}
	return nil, fmt.Errorf("the process that parses the job failed: %w", err)
}

// WorkerMain is the main function of a worker. It returns the exit code.
func WorkerMain() int {
	var r workerRequest
	if gob.NewDecoder(os.Stdin).Decode(&r) != nil {
		return 1
	}
	confine.Self(r.CPU, r.Memory)
	if gob.NewEncoder(os.Stdout).Encode(parseRequest(r.Request)) != nil {
		return 1
	}
	return 0
}

func parseRequest(request api.JobsParseRequest) workerResponse {
	parsed, err := Parse([]byte(request.JobHCL), Options{VarText: request.Variables})
	if err != nil {
		return workerResponse{Error: err.Error()}
	}
	if request.Canonicalize {
		parsed.Job.Canonicalize()
	}
	job, err := json.Marshal(parsed.Job)
	if err != nil {
		return workerResponse{Error: err.Error()}
	}
	if len(job) > maxParsedBytes {
		return workerResponse{Error: fmt.Sprintf("the job takes more than the limit of %d MiB as JSON", maxParsedBytes>>20)}
	}
	return workerResponse{Job: job}
}
