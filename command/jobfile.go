package command

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/drover/drover/command/format"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
)

const downloadTimeout = time.Minute

// jobFileHelp tells what the <path> of a command that reads a job file can be.
const jobFileHelp = `The path is a file, an http or https URL, or "-" for standard input.`

func completeJobFiles() completer { return completeFiles("*.nomad", "*.hcl", "*.json") }

// jobFileFlags are the flags of the commands that read a job file.
type jobFileFlags struct {
	json, strict   bool
	vars, varFiles []string
	vaultNamespace string
}

func (j *jobFileFlags) flags(f *flagSet) {
	j.strict = true
	f.bool(&j.json, "json", `Read the file as JSON: a job, or an object with one under "Job", as "job inspect" prints.`)
	f.strings(&j.vars, "var=<name>=<value>", "Set a variable of the job file. May be repeated.")
	f.strings(&j.varFiles, "var-file=<path>", "Set variables from a file. May be repeated.").completes(completeFiles("*"))
	f.bool(&j.strict, "hcl2-strict", "Refuse a value for a variable that the file does not declare. Default: true.")
	f.string(&j.vaultNamespace, "vault-namespace=<namespace>", "Store this Vault namespace in the job.")
}

// load reads and parses a job file. It then points the client at the job's
// region and namespace, which win over the user's.
func (j *jobFileFlags) load(c *call, path string) (*jobspec.Result, error) {
	if j.json && len(j.vars)+len(j.varFiles) > 0 {
		return nil, usagef("The -var and -var-file flags cannot be used with -json: a JSON job has no variables")
	}
	src, err := c.readSource(path, jobspec.MaxFileBytes)
	if err != nil {
		return nil, failf("Error getting job struct: %w", err)
	}
	if path == "-" {
		path = "stdin"
	}
	parsed, err := jobspec.Parse(src, jobspec.Options{
		Filename: path, JSON: j.json, Vars: j.vars, VarFiles: j.varFiles,
		Env: os.Environ(), AllowFS: true, Strict: j.strict,
	})
	if err != nil {
		return nil, failf("Error getting job struct: Error parsing job file from %s:\n%w", path, err)
	}
	if len(parsed.Warnings) > 0 {
		c.warnf("Job File Warnings:\n%s\n", strings.TrimSpace(admit.FormatWarnings(parsed.Warnings)))
	}
	if j.vaultNamespace != "" {
		parsed.Job.VaultNamespace = &j.vaultNamespace
	}
	if region := deref(parsed.Job.Region); region != "" {
		c.client.SetRegion(region)
	}
	if namespace := deref(parsed.Job.Namespace); namespace != "" {
		c.client.SetNamespace(namespace)
	}
	return parsed, nil
}

// readSource reads at most limit bytes from a file, a URL, or standard input for "-".
func (c *call) readSource(path string, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(c.ctx, downloadTimeout)
	defer cancel()
	source, err := c.openSource(ctx, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%q is larger than %s", path, format.Bytes(uint64(limit)))
	}
	return data, err
}

func (c *call) openSource(ctx context.Context, path string) (io.ReadCloser, error) {
	switch {
	case path == "-":
		return io.NopCloser(c.In), nil
	case strings.HasPrefix(path, "http://"), strings.HasPrefix(path, "https://"):
		return download(ctx, path)
	case strings.Contains(path, "://"):
		return nil, fmt.Errorf("cannot read %q: only http and https URLs are supported", path)
	default:
		return os.Open(path)
	}
}

// download does not use the API client, whose token is for the agent alone.
func download(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	return response.Body, nil
}

// printJobWarnings prints the warnings of a server's reply, if it has any.
func (c *call) printJobWarnings(warnings string) {
	if warnings != "" {
		c.println(c.paint(yellow, "Job Warnings:\n"+strings.TrimSpace(warnings)) + "\n")
	}
}
