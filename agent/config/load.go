package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/drover/drover/agent/config/cmdline"
	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// FromArgs builds the configuration of `nomad agent ARGS`: defaults, then
// files, then flags. It returns flag.ErrHelp if ARGS ask for help. Warnings
// are returned beside an error too.
func FromArgs(args []string) (*Config, []string, error) {
	cmd, err := cmdline.Parse(args)
	if err != nil {
		return nil, nil, err
	}
	l := newLoader(cmd.Dev)
	l.mergePaths(cmd.Paths)
	l.mergeFlags(cmd)
	if l.OK() {
		l.finish()
		l.sections.Finish(l.Decoder)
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

// Inspect is Validate, and also returns the settings as far as they could be read. It takes the agent's flags too.
func Inspect(paths []string, flags ...string) (settings *Config, warnings []string, err error) {
	cmd, err := cmdline.Parse(flags)
	if err != nil {
		return nil, nil, err
	} else if len(paths)+len(flags) == 0 {
		return nil, nil, errors.New("name at least one configuration file or folder")
	}
	l := newLoader(cmd.Dev)
	l.mergePaths(slices.Concat(paths, cmd.Paths))
	l.mergeFlags(cmd)
	if l.OK() {
		l.finish()
		l.sections.Finish(l.Decoder)
	}
	l.config.HTTPBindText = cmp.Or(l.http.bind, l.config.BindAddr)
	return l.config, l.Warnings, l.Err()
}

// loader merges sources into a Config and collects what is wrong with them.
type loader struct {
	*schema.Decoder
	config   *Config
	root     schema.Key
	sections section.Section // all of them, merged

	// These are folded into config after the last source.
	http, rpc, serf endpoint
	deprecatedJoin  ServerJoin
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
	l.sections = section.Merge(sections(l.config))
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
		if err == nil && !slices.Contains(files, filepath.Clean(path)) {
			l.config.Folders = append(l.config.Folders, path)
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

func (l *loader) mergeFlags(cmd *cmdline.Args) {
	// A block for each flag lets a flag be repeated, as a block may be.
	var blocks []hcltree.Node
	for _, s := range cmd.Settings {
		blocks = append(blocks, hcltree.Node{Kind: hcltree.Block, Children: []hcltree.Node{s}})
	}
	l.root(l.Decoder, "", blocks)

	for _, s := range cmd.Settings {
		roleIsOff := s.Name == "server" && !l.config.Server.Enabled || s.Name == "client" && !l.config.Client.Enabled
		if roleIsOff && !section.IsOff(s) {
			l.WarnAt(s.Pos, "", "has no effect, because this agent runs no %s", s.Name)
		}
	}
	for _, arg := range cmd.Ignored {
		section.NoEffect(l.Decoder, "", []hcltree.Node{arg})
	}
	for _, pos := range cmd.DevVariants {
		l.WarnAt(pos, "", "is the same as -dev in this version of Drover")
	}
}
