// Package jobspec reads job files, in HCL or in the HTTP API's JSON, into an
// api.Job.
package jobspec

import (
	"encoding/json"
	"errors"

	"github.com/hashicorp/nomad/api"
)

// MaxFileBytes is the size of the largest job file or variables file.
const MaxFileBytes = 8 << 20

// Options says how to read a job file and where its variables come from.
type Options struct {
	Filename string   // names the file in messages
	JSON     bool     // the file is API JSON
	Vars     []string // NAME=VALUE, from -var
	VarFiles []string // paths, from -var-file
	VarText  string   // the content of a variables file
	Env      []string // the environment, for NOMAD_VAR_
	AllowFS  bool     // functions may read the file system
	Strict   bool     // a value for an undeclared variable is an error
}

// Result is a parsed job file.
type Result struct {
	Job        *api.Job
	Submission *api.JobSubmission
	Warnings   []string
}

// Parse reads one job.
func Parse(src []byte, opts Options) (*Result, error) {
	return nil, errors.New("job files cannot be parsed yet")
}

// MarshalOutput returns the document that "job run -output" prints.
func MarshalOutput(job *api.Job) ([]byte, error) {
	return json.MarshalIndent(struct{ Job *api.Job }{job}, "", "    ")
}
