package config

import (
	"errors"
	"fmt"
	"slices"
)

// maxReports bounds the errors, and the warnings, that one load returns.
const maxReports = 200

// FromArgs builds the configuration of `nomad agent ARGS`: defaults, then
// files, then flags. It returns flag.ErrHelp if ARGS ask for help. Warnings
// are returned beside an error too.
func FromArgs(args []string) (*Config, []string, error) {
	cmd, err := parseFlags(args)
	if err != nil {
		return nil, nil, err
	}
	l := newLoader(cmd.dev)
	l.mergePaths(cmd.paths)
	cmd.mergeInto(l)
	if l.ok() {
		l.finish()
		l.finishSections()
	}
	if l.ok() {
		l.resolve()
	}
	if !l.ok() {
		return nil, l.warnings, errors.Join(l.errs...)
	}
	return l.config, l.warnings, nil
}

// Validate checks files and folders that together configure an agent. It
// leaves out what depends on the machine: it evaluates no address template.
func Validate(paths []string) (warnings []string, err error) {
	_, warnings, err = Inspect(paths)
	return warnings, err
}

// Inspect is Validate, and also returns the settings as far as they could be read.
func Inspect(paths []string) (settings *Config, warnings []string, err error) {
	if len(paths) == 0 {
		return nil, nil, errors.New("name at least one configuration file or folder")
	}
	l := newLoader(false)
	l.mergePaths(paths)
	if l.ok() {
		l.finish()
		l.finishSections()
	}
	return l.config, l.warnings, errors.Join(l.errs...)
}

// loader merges sources into a Config and collects what is wrong with them.
type loader struct {
	config *Config
	root   key

	// These reach config only after the last source.
	http, rpc, serf endpoint
	flatJoin        ServerJoin
	hasRawExecBlock bool

	origin   map[string]place // by key path: where the value in force was set
	warnings []string
	errs     []error
}

func newLoader(dev bool) *loader {
	l := &loader{
		config: defaults(),
		http:   endpoint{name: "http", port: 4646},
		rpc:    endpoint{name: "rpc", port: 4647},
		serf:   endpoint{name: "serf", port: 4648},
		origin: map[string]place{},
	}
	if dev {
		l.config = devDefaults()
	}
	l.defaultSections()
	l.root = l.rootKeys()
	return l
}

func (l *loader) mergePaths(paths []string) {
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			l.errs = append(l.errs, err)
		} else if len(files) == 0 {
			l.warnings = append(l.warnings, path+": the folder holds no .hcl or .json file")
		}
		for _, file := range files {
			l.mergeFile(file)
		}
	}
}

func (l *loader) mergeFile(file string) {
	tree, err := parseFile(file)
	if err != nil {
		l.errs = append(l.errs, err)
		return
	}
	l.config.Files = append(l.config.Files, file)
	l.root(l, "", []node{tree})
}

func (l *loader) ok() bool {
	return len(l.errs) == 0
}

func (l *loader) fail(at place, path, format string, args ...any) {
	switch {
	case len(l.errs) < maxReports:
		l.errs = append(l.errs, errors.New(report(at, path, format, args...)))
	case len(l.errs) == maxReports:
		l.errs = append(l.errs, errors.New("further errors are left out"))
	}
}

// reject fails on the value in force for path.
func (l *loader) reject(path, format string, args ...any) {
	l.fail(l.origin[path], path, format, args...)
}

func (l *loader) warn(at place, path, format string, args ...any) {
	switch {
	case len(l.warnings) < maxReports:
		l.warnings = append(l.warnings, report(at, path, format, args...))
	case len(l.warnings) == maxReports:
		l.warnings = append(l.warnings, "further warnings are left out")
	}
}

// given returns the first of paths that a source has set, or else the last.
func (l *loader) given(paths ...string) string {
	if i := slices.IndexFunc(paths, l.isSet); i >= 0 {
		return paths[i]
	}
	return paths[len(paths)-1]
}

func (l *loader) isSet(path string) bool {
	_, ok := l.origin[path]
	return ok
}

func report(at place, path, format string, args ...any) string {
	message := fmt.Sprintf(format, args...)
	for _, prefix := range []string{path, at.String()} {
		if prefix != "" {
			message = prefix + ": " + message
		}
	}
	return message
}
