// Package cmdline parses the flags of `nomad agent` into the same tree as a
// configuration file, and writes their help.
package cmdline

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// Args is a parsed command line.
type Args struct {
	Dev         bool
	Paths       []string       // of -config
	Settings    []hcltree.Node // one top-level key for each flag
	Ignored     []hcltree.Node // the values of flags that have no effect
	DevVariants []hcltree.Pos  // flags such as -dev-connect, which act as -dev
}

// Parse reads the arguments. It returns flag.ErrHelp if they ask for help.
func Parse(args []string) (*Args, error) {
	cmd := &Args{}
	set := cmd.flagSet()
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	if set.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %s: the agent takes only flags; give files with -config", schema.Quote(set.Arg(0)))
	}
	cmd.Dev = cmd.Dev || len(cmd.DevVariants) > 0
	return cmd, nil
}

func (cmd *Args) flagSet() *flag.FlagSet {
	set := flag.NewFlagSet("agent", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	define := func(name string, isSwitch bool, use func(arg hcltree.Node) error) {
		take := func(s string) error { return use(hcltree.Node{Pos: hcltree.Pos{Source: "-" + name}, Text: s}) }
		if isSwitch {
			set.BoolFunc(name, "", take)
		} else {
			set.Func(name, "", take)
		}
	}
	for _, group := range flagGroups {
		for _, f := range group.flags {
			define(f.name, f.arg == "", func(arg hcltree.Node) error { return cmd.take(f, arg) })
		}
	}
	for _, name := range devVariants {
		define(name, true, cmd.takeDevVariant)
	}
	for _, name := range slices.Concat(noEffectSwitches, noEffectFlags) {
		define(name, slices.Contains(noEffectSwitches, name), func(arg hcltree.Node) error {
			cmd.Ignored = append(cmd.Ignored, arg)
			return nil
		})
	}
	return set
}

func (cmd *Args) take(f agentFlag, arg hcltree.Node) (err error) {
	switch f.name {
	case "config":
		cmd.Paths = append(cmd.Paths, arg.Text)
	case "dev":
		cmd.Dev, err = schema.Bool(arg.Text)
	default:
		if f.value != nil {
			arg, err = f.value(arg)
		}
		cmd.Settings = append(cmd.Settings, hcltree.Nest(strings.Split(f.path, "."), arg))
	}
	return err
}

func (cmd *Args) takeDevVariant(arg hcltree.Node) error {
	on, err := schema.Bool(arg.Text)
	if on {
		cmd.DevVariants = append(cmd.DevVariants, arg.Pos)
	}
	return err
}

func oneItem(arg hcltree.Node) (hcltree.Node, error) {
	return hcltree.Node{Pos: arg.Pos, Kind: hcltree.List, Children: []hcltree.Node{arg}}, nil
}

func commaItems(arg hcltree.Node) (hcltree.Node, error) {
	items := hcltree.Node{Pos: arg.Pos, Kind: hcltree.List}
	for _, item := range schema.SplitList(arg.Text) {
		items.Children = append(items.Children, hcltree.Node{Pos: arg.Pos, Text: item})
	}
	return items, nil
}

func oneEntry(arg hcltree.Node) (hcltree.Node, error) {
	name, value, ok := strings.Cut(arg.Text, "=")
	if !ok {
		return hcltree.Node{}, errors.New("must be KEY=VALUE")
	}
	return hcltree.Node{Pos: arg.Pos, Kind: hcltree.Block, Children: []hcltree.Node{{Pos: arg.Pos, Name: name, Text: value}}}, nil
}
