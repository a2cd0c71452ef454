package config

import (
	"errors"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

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
	if l.OK() {
		l.finish()
		l.finishSections()
	}
	if l.OK() {
		l.resolve()
	}
	if !l.OK() {
		return nil, l.Warnings, l.Err()
	}
	return l.config, l.Warnings, nil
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
	if l.OK() {
		l.finish()
		l.finishSections()
	}
	return l.config, l.Warnings, l.Err()
}

// loader merges sources into a Config and collects what is wrong with them.
type loader struct {
	*schema.Decoder
	config *Config
	root   schema.Key

	// These reach config only after the last source.
	http, rpc, serf endpoint
	flatJoin        ServerJoin
	hasRawExecBlock bool
}

func newLoader(dev bool) *loader {
	l := &loader{
		Decoder: schema.NewDecoder(),
		config:  defaults(),
		http:    endpoint{name: "http", port: 4646},
		rpc:     endpoint{name: "rpc", port: 4647},
		serf:    endpoint{name: "serf", port: 4648},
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
			l.Errors = append(l.Errors, err)
		} else if len(files) == 0 {
			l.Warnings = append(l.Warnings, path+": the folder holds no .hcl or .json file")
		}
		for _, file := range files {
			l.mergeFile(file)
		}
	}
}

func (l *loader) mergeFile(file string) {
	tree, err := parseFile(file)
	if err != nil {
		l.Errors = append(l.Errors, err)
		return
	}
	l.config.Files = append(l.config.Files, file)
	l.root(l.Decoder, "", []hcltree.Node{tree})
}
