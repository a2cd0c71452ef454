package cli

import (
	"cmp"
	"errors"
	"flag"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/posener/complete"

	"github.com/drover/drover/command/internal/format"
)

// A FlagSet declares each flag once, for parsing, help and completion.
//
// A flag that takes a value is named "name=<placeholder>". Its default is
// whatever the variable holds when it is declared.
type FlagSet struct {
	set         *flag.FlagSet
	declared    []*Flag
	general     bool // the flags declared from now on are the general ones
	passThrough bool // the arguments may look like flags
}

// A Flag is one declared flag.
type Flag struct {
	name, placeholder, help string
	general                 bool
	complete                Completer
	refusal                 string
	// initial is the default of a flag whose flag.Value cannot tell it.
	initial string
}

func newFlagSet() *FlagSet {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return &FlagSet{set: set}
}

func (f *FlagSet) declare(usage, help string) *Flag {
	name, placeholder, _ := strings.Cut(usage, "=")
	d := &Flag{name: name, placeholder: placeholder, help: help, general: f.general}
	f.declared = append(f.declared, d)
	return d
}

// Bool declares a flag that takes no value.
func (f *FlagSet) Bool(p *bool, name, help string) *Flag {
	d := f.declare(name, help)
	f.set.BoolVar(p, d.name, *p, "")
	return d
}

// String declares a string flag.
func (f *FlagSet) String(p *string, usage, help string) *Flag {
	d := f.declare(usage, help)
	f.set.StringVar(p, d.name, *p, "")
	return d
}

// Int declares an integer flag.
func (f *FlagSet) Int(p *int, usage, help string) *Flag {
	d := f.declare(usage, help)
	f.set.IntVar(p, d.name, *p, "")
	return d
}

// Uint64 declares an unsigned integer flag.
func (f *FlagSet) Uint64(p *uint64, usage, help string) *Flag {
	d := f.declare(usage, help)
	f.set.Uint64Var(p, d.name, *p, "")
	return d
}

// Duration declares a flag that takes a length of time, which cannot be negative.
func (f *FlagSet) Duration(p *time.Duration, usage, help string) *Flag {
	d := f.Func(usage, help, func(value string) (err error) {
		if *p, err = time.ParseDuration(value); err != nil || *p < 0 {
			return errors.New("want a duration such as 30s or 5m")
		}
		return nil
	})
	d.initial = p.String()
	return d
}

// Strings declares a flag that may be repeated.
func (f *FlagSet) Strings(p *[]string, usage, help string) *Flag {
	return f.Func(usage, help, func(value string) error {
		*p = append(*p, value)
		return nil
	})
}

// Func declares a flag whose value is handed to set.
func (f *FlagSet) Func(usage, help string, set func(string) error) *Flag {
	d := f.declare(usage, help)
	f.set.Func(d.name, "", set)
	return d
}

// Unsupported declares a flag of upstream that Drover cannot honour. Turning
// it on, or giving it a value, is an error that states the reason.
func (f *FlagSet) Unsupported(usage, reason string) {
	help := "Not supported: " + reason + "."
	if strings.Contains(usage, "=") {
		f.String(new(string), usage, help).refusal = reason
	} else {
		f.Bool(new(bool), usage, help).refusal = reason
	}
}

// UI declares the -ui flag, which webui.Offer reads.
func (f *FlagSet) UI() { f.Bool(new(bool), "ui", "Also open the matching page of the web UI.") }

// Verbose declares the -verbose flag, which Call.Verbose reads.
func (f *FlagSet) Verbose() {
	f.Bool(new(bool), "verbose", "Show whole IDs and more detail.")
}

// IsOn reports whether there is a boolean flag of that name that is true.
func (f *FlagSet) IsOn(name string) bool {
	found := f.set.Lookup(name)
	return found != nil && found.Value.String() == "true"
}

// Given reports whether the flag was on the command line.
func (f *FlagSet) Given(name string) (given bool) {
	f.set.Visit(func(found *flag.Flag) { given = given || found.Name == name })
	return given
}

// parse sets the flags and returns the arguments that follow them.
func (f *FlagSet) parse(args []string) ([]string, error) {
	if err := f.set.Parse(args); err != nil {
		return nil, Usagef("%w", err)
	}
	for _, d := range f.declared {
		if found := f.set.Lookup(d.name); d.refusal != "" && found.Value.String() != found.DefValue {
			return nil, Failf("The -%s flag is not supported: %s.", d.name, d.refusal)
		}
	}
	if f.passThrough || slices.Contains(args, "--") {
		return f.set.Args(), nil
	}
	// Otherwise "job stop web -purge" would stop web without purging it.
	for _, arg := range f.set.Args() {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if strings.HasPrefix(arg, "-") && f.set.Lookup(name) != nil {
			return nil, Usagef("The -%s flag must come before the arguments", name)
		}
	}
	return f.set.Args(), nil
}

// Completes sets how the flag's value is completed.
func (d *Flag) Completes(c Completer) { d.complete = c }

func (d *Flag) predictor(in invocation) complete.Predictor {
	if d.placeholder != "" && d.complete == nil {
		return complete.PredictAnything
	}
	return d.complete.predictor(in)
}

func (f *FlagSet) helpSections() []string {
	var own, general []string
	for _, d := range f.declared {
		text := strings.TrimSuffix("  -"+d.name+"="+d.placeholder, "=") + "\n" + format.Wrap(d.help, 4)
		if d.general {
			general = append(general, text)
		} else {
			own = append(own, text)
		}
	}
	var sections []string
	if len(own) > 0 {
		sections = slices.Concat([]string{"Options:"}, own)
	}
	if len(general) > 0 {
		sections = slices.Concat(sections, []string{"General Options:"}, general)
	}
	return sections
}

// Choice declares a flag whose value must be one of words.
func (f *FlagSet) Choice(p *string, name, help string, words ...string) {
	d := f.Func(name+"=<"+strings.Join(words, "|")+">", help, func(value string) error {
		if *p = value; !slices.Contains(words, value) {
			return errors.New("want one of " + strings.Join(words, ", "))
		}
		return nil
	})
	d.initial, d.complete = *p, CompleteWords(words...)
}

// A FlagUsage is what the manual says about a flag.
type FlagUsage struct {
	Name, Placeholder, Default, Help string
	General                          bool
}

// FlagUsages lists the flags of a command, the general ones too.
func (cmd *Command) FlagUsages() (usages []FlagUsage) {
	_, f := invocation{cmd, cmd.Name, new(Call)}.prepare()
	for _, d := range f.declared {
		usages = append(usages, FlagUsage{d.name, d.placeholder, cmp.Or(d.initial, f.set.Lookup(d.name).DefValue), d.help, d.general})
	}
	return usages
}
