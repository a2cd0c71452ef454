package job

import (
	"os"
	"strings"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
)

// jobFileHelp tells what the <path> of a command that reads a job file can be.
const jobFileHelp = `The path is a file, an http or https URL, or "-" for standard input.`

// jobFileFlags are the flags of the commands that read a job file.
type jobFileFlags struct {
	json, strict   bool
	vars, varFiles []string
	vaultNamespace string
}

func (j *jobFileFlags) Flags(f *cli.FlagSet) {
	j.strict = true
	f.Bool(&j.json, "json", `Read the file as JSON: a job, or an object with one under "Job", as "job inspect" prints.`)
	f.Strings(&j.vars, "var=<name>=<value>", "Set a variable of the job file. May be repeated.")
	f.Strings(&j.varFiles, "var-file=<path>", "Set variables from a file. May be repeated.").Completes(cli.CompleteFiles("*"))
	f.Bool(&j.strict, "hcl2-strict", "Refuse a value for a variable that the file does not declare. Default: true.")
	f.String(&j.vaultNamespace, "vault-namespace=<namespace>", "Store this Vault namespace in the job.")
}

// load reads and parses a job file. It then points the client at the job's
// region and namespace, which win over the user's.
func (j *jobFileFlags) load(c *cli.Call, path string) (*jobspec.Result, error) {
	if j.json && len(j.vars)+len(j.varFiles) > 0 {
		return nil, cli.Usagef("The -var and -var-file flags cannot be used with -json: a JSON job has no variables")
	}
	src, err := c.ReadSource(path, jobspec.MaxFileBytes)
	if err != nil {
		return nil, cli.Failf("Error getting job struct: %w", err)
	}
	if path == "-" {
		path = "stdin"
	}
	parsed, err := jobspec.Parse(src, jobspec.Options{
		Filename: path, JSON: j.json, Vars: j.vars, VarFiles: j.varFiles,
		Env: os.Environ(), AllowFS: true, Strict: j.strict,
	})
	if err != nil {
		return nil, cli.Failf("Error getting job struct: Error parsing job file from %s:\n%w", path, err)
	}
	if len(parsed.Warnings) > 0 {
		c.Warnf("Job File Warnings:\n%s\n", strings.TrimSpace(admit.FormatWarnings(parsed.Warnings)))
	}
	if j.vaultNamespace != "" {
		parsed.Job.VaultNamespace = &j.vaultNamespace
	}
	if region := ptr.Deref(parsed.Job.Region); region != "" {
		c.Client.SetRegion(region)
	}
	if namespace := ptr.Deref(parsed.Job.Namespace); namespace != "" {
		c.Client.SetNamespace(namespace)
	}
	return parsed, nil
}
