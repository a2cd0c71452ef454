package hclfmt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/jobspec"
)

var formatFilesCommand = &cli.Command{
	Name:     "fmt",
	Args:     "[<path>...]",
	Synopsis: "Lay out job and configuration files in the canonical style",
	Help: `A path is a .nomad or .hcl file, a directory of them, or "-" for standard input.
		Default: the working directory. A file that does not parse is left as it is.`,
	Complete: cli.CompleteFiles("*.nomad", "*.hcl"),
	Local:    true,
	New:      func() cli.Runner { return new(formatFiles) },
}

type formatFiles struct {
	check, list, write, recursive bool

	failed bool
}

func (o *formatFiles) Flags(f *cli.FlagSet) {
	o.list, o.write = true, true
	f.Bool(&o.check, "check", "Change nothing, and exit 1 if a file is not in the canonical style.")
	f.Bool(&o.list, "list", "Name the files that are not in the canonical style. Default: true.")
	f.Bool(&o.write, "write", "Rewrite those files. With neither -list nor -write, print the result. Default: true.")
	f.Bool(&o.recursive, "recursive", "Go into subdirectories too.")
}

func (o *formatFiles) Run(c *cli.Call, paths []string) error {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	o.write = o.write && !o.check
	if slices.Contains(paths, "-") {
		if len(paths) > 1 {
			return cli.Usagef(`The path "-" cannot be used with others`)
		}
		o.list, o.write = false, false
		o.report(c, o.formatFile(c, "-"))
	} else {
		for _, path := range paths {
			o.report(c, o.formatPath(c, filepath.Clean(path)))
		}
	}
	if o.failed {
		return cli.ExitWith(1, nil)
	}
	return nil
}

// report prints an error and remembers it, so that the other files are still formatted.
func (o *formatFiles) report(c *cli.Call, err error) {
	if err != nil {
		o.failed = true
		c.Errorf("Error: %v", err)
	}
}

func isHCLName(path string) bool {
	return slices.Contains([]string{".nomad", ".hcl"}, filepath.Ext(path))
}

func (o *formatFiles) formatPath(c *cli.Call, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return o.formatDir(c, path)
	case !isHCLName(path) || !info.Mode().IsRegular():
		return fmt.Errorf("%s: only .nomad and .hcl files can be formatted", path)
	}
	return o.formatFile(c, path)
}

// formatDir follows links to files, but not to directories, which could loop.
func (o *formatFiles) formatDir(c *cli.Call, dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() && o.recursive {
			o.report(c, o.formatDir(c, path))
		} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && isHCLName(path) {
			o.report(c, o.formatFile(c, path))
		}
	}
	return err
}

func (o *formatFiles) formatFile(c *cli.Call, path string) error {
	src, err := c.ReadSource(path, jobspec.MaxFileBytes)
	if err != nil {
		return err
	}
	name := path
	if path == "-" {
		name = "stdin"
	}
	formatted, err := jobspec.Format(src, name)
	if err != nil {
		return err
	}
	formatted = keepLineEndings(src, formatted)
	if !o.list && !o.write {
		if _, err := c.Out.Write(formatted); err != nil {
			return err
		}
	}
	if bytes.Equal(src, formatted) {
		return nil
	}
	o.failed = o.failed || o.check
	if o.list {
		c.Println(format.Text(path))
	}
	if o.write {
		return rewriteFile(path, src, formatted)
	}
	return nil
}

// keepLineEndings converts text to CRLF if every line of src ends that way.
func keepLineEndings(src, text []byte) []byte {
	lf, crlf := []byte("\n"), []byte("\r\n")
	if lines := bytes.Count(src, crlf); lines > 0 && lines == bytes.Count(src, lf) {
		return bytes.ReplaceAll(text, lf, crlf)
	}
	return text
}

// rewriteFile writes in place, which keeps the file's mode, owner and links.
// Until that is done, a copy beside the file holds the old text.
func rewriteFile(path string, old, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	backup, err := os.CreateTemp(filepath.Dir(path), ".nomad-fmt-*.bak")
	if err != nil {
		return fmt.Errorf("%s is unchanged, as no backup can be made beside it: %w", path, err)
	}
	if err := errors.Join(overwrite(backup, old), backup.Close()); err != nil {
		return errors.Join(fmt.Errorf("%s is unchanged: %w", path, err), os.Remove(backup.Name()))
	}
	err = overwrite(file, text)
	if err != nil && overwrite(file, old) != nil {
		return fmt.Errorf("%w; the old text is in %s", err, backup.Name())
	}
	return errors.Join(err, os.Remove(backup.Name()))
}

func overwrite(file *os.File, text []byte) error {
	if _, err := file.WriteAt(text, 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(text))), file.Sync())
}
