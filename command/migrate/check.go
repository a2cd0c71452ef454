package migrate

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/migrate/transfer"
	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/jobspec"
)

var migrateCheckCommand = &cli.Command{
	Name:     "migrate check",
	Args:     "[<path>...]",
	Synopsis: "List what Drover would refuse or treat differently",
	Help: `Checks job files, an agent's configuration and a running cluster, whichever are given, as Drover's own servers would.
		It changes nothing and needs no Drover agent. A path is a job file in HCL or JSON, or a folder to search for them.

		It exits 0 if all fits, 2 if something is refused or would be lost, and 1 if it could not check. See docs/guides/migrating.md.`,
	Complete: cli.CompleteJobFiles(),
	Local:    true,
	New:      func() cli.Runner { return new(migrateCheck) },
}

type migrateCheck struct {
	source                 sourceFlags
	report                 migrationReport
	config, vars, varFiles []string
}

func (o *migrateCheck) Flags(f *cli.FlagSet) {
	f.Strings(&o.config, "config=<path>", "A configuration file or folder. Repeat it for all that one agent gets.").Completes(cli.CompleteFiles("*.hcl", "*.json"))
	f.Strings(&o.vars, "var=<name>=<value>", "Set a variable of the job files. May be repeated.")
	f.Strings(&o.varFiles, "var-file=<path>", "Set their variables from a file. May be repeated.").Completes(cli.CompleteFiles("*"))
	o.report.Flags(f)
	o.source.Flags(f)
}

func (o *migrateCheck) Run(c *cli.Call, paths []string) error {
	if len(paths)+len(o.config) == 0 && o.source.address == "" {
		return cli.Usagef("Name something to check: job files, -config or -source-address")
	}
	for _, path := range slices.Concat(o.config, o.varFiles) {
		if _, err := os.Stat(path); err != nil {
			return cli.Failf("Error reading a file: %w", err)
		}
	}
	var check transfer.Check
	if len(o.config) > 0 {
		check.Config(o.config)
	}
	if o.source.address != "" {
		client, err := o.source.connect(c)
		if err != nil {
			return err
		}
		defer client.Close()
		if err := check.Cluster(c.Ctx, client); err != nil {
			return cli.Failf("Error checking the cluster: %w", err)
		}
	}
	for _, path := range paths {
		if err := o.checkPath(c, &check, path); err != nil {
			return cli.Failf("Error reading job files: %w", err)
		}
	}
	return o.report.printCheck(c, &check)
}

func (o *migrateCheck) checkPath(c *cli.Call, check *transfer.Check, root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return o.checkFile(c, check, root, true)
	}
	before := check.Examined
	// The separator makes the walk enter a folder that is named by a link.
	err := filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch extension := filepath.Ext(path); {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return filepath.SkipDir
		case entry.IsDir() || !slices.Contains([]string{".nomad", ".hcl", ".json"}, extension):
			return nil
		default:
			return o.checkFile(c, check, path, extension == ".nomad" || strings.HasSuffix(path, ".nomad"+extension))
		}
	})
	if err == nil && check.Examined == before {
		return cli.Failf("%s holds no job file", root)
	}
	return err
}

// checkFile checks one job file. Unless isJob is set, it skips a file that does not look like a job.
func (o *migrateCheck) checkFile(c *cli.Call, check *transfer.Check, path string, isJob bool) error {
	if info, err := os.Stat(path); !isJob && (err != nil || !info.Mode().IsRegular() || info.Size() > jobspec.MaxFileBytes) {
		return nil
	}
	src, err := c.ReadSource(path, jobspec.MaxFileBytes)
	if err != nil {
		return err
	}
	text, err := textfile.Normalize(src)
	if err != nil {
		text = src // the parser says what is wrong with it
	}
	isJSON := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && bytes.Contains(text, []byte(`"TaskGroups"`))
	if !isJob && !isJSON && !regexp.MustCompile(`(?m)^\s*job\s+["\w]`).Match(text) {
		return nil
	}
	options := jobspec.Options{Filename: path, JSON: true}
	if !isJSON {
		options = jobspec.Options{Filename: path, Vars: o.vars, VarFiles: o.varFiles, Env: os.Environ(), AllowFS: true}
	}
	parsed, err := jobspec.Parse(src, options)
	check.JobFile(path, ptr.Deref(parsed).Job, ptr.Deref(parsed).Warnings, err)
	return nil
}
