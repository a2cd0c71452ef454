// Package jobspec reads job files, in HCL or in the HTTP API's JSON, into an
// api.Job. It applies only the defaults that belong to the language; the
// server applies the rest, and validates.
package jobspec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/textfile"
)

// Options says how to read a job file and where its variables come from.
type Options struct {
	Filename string   // names the file in messages
	JSON     bool     // the file is API JSON, which takes no variables
	Vars     []string // NAME=VALUE, from -var
	VarFiles []string // paths, from -var-file; read even without AllowFS
	VarText  string   // the content of a variables file, applied after VarFiles
	Env      []string // the environment, for NOMAD_VAR_
	AllowFS  bool     // functions may use the file system
	Strict   bool     // a value for an undeclared variable is an error, not a warning
}

// Result is a parsed job file.
type Result struct {
	Job        *api.Job
	Submission *api.JobSubmission // the source and variables from which Job can be parsed again
	Warnings   []string
}

// Parse reads one job. Its error has one line for each problem found.
func Parse(src []byte, opts Options) (result *Result, err error) {
	opts.Filename = cmp.Or(opts.Filename, "input.hcl")
	defer func() {
		// The HCL and cty libraries panic on values that they do not expect.
		if cause := recover(); cause != nil {
			result, err = nil, fmt.Errorf("%s: cannot evaluate the file: %v", opts.Filename, cause)
		}
	}()

	text, err := cleanText(src, opts.Filename)
	if err != nil {
		return nil, err
	}
	if opts.JSON {
		return parseAPIJSON(text, opts)
	}
	if isAPIJSON(text) {
		return nil, fmt.Errorf("%s:1,1: this is a job in the API's JSON form, not HCL; pass -json to read it", opts.Filename)
	}
	return parseHCL(text, opts)
}

var fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "job", LabelNames: []string{"name"}},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "variables"},
	{Type: "locals"},
}}

func parseHCL(text []byte, opts Options) (*Result, error) {
	ev := newEvaluator(opts.AllowFS)
	body := ev.parseFile(text, opts.Filename)
	if ev.failed() {
		return nil, ev.err()
	}
	content, diags := body.Content(fileSchema)
	if !ev.check(diags) {
		return nil, ev.err()
	}

	submission := &api.JobSubmission{Source: string(text), Format: "hcl2"}
	if ev.setVariables(content.Blocks, opts, submission); ev.failed() {
		return nil, ev.err()
	}
	if ev.setLocals(content.Blocks.OfType("locals")); ev.failed() {
		return nil, ev.err()
	}

	d := decoder{budget: &ev.budget, evaluator: ev}
	jobs := d.atMostOne(scoped(content.Blocks.OfType("job"), ev.root))
	if len(jobs) == 0 {
		ev.fail(body.MissingItemRange(), "Missing job block", "A job file needs one job block.")
		return nil, ev.err()
	}
	job := d.decodeJob(jobs[0])
	if ev.failed() {
		return nil, ev.err()
	}
	return &Result{Job: job, Submission: submission, Warnings: ev.warnings}, nil
}

func isAPIJSON(text []byte) bool {
	var keys map[string]json.RawMessage
	if json.Unmarshal(text, &keys) != nil {
		return false
	}
	return keys["job"] == nil && (keys["Job"] != nil || keys["ID"] != nil || keys["TaskGroups"] != nil)
}

func cleanText(src []byte, filename string) ([]byte, error) {
	if len(src) > MaxFileBytes {
		return nil, fmt.Errorf("%s: %w", filename, errTooLarge)
	}
	text, err := textfile.Normalize(src)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filename, err)
	}
	return text, nil
}

var errTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileBytes>>20)

// readFile stops at the limit, so that a device or a pipe cannot fill memory.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("no file exists at %s", path)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()

	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	return data, err
}
