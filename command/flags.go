package command

import (
	"errors"
	"flag"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"
	"github.com/posener/complete"
)

// A flagSet declares each flag once, for parsing, help and completion.
//
// A flag that takes a value is named "name=<placeholder>". Its default is
// whatever the variable holds when it is declared.
type flagSet struct {
	set      *flag.FlagSet
	declared []*declaredFlag
	general  bool // the flags declared from now on are the general ones
	verbatim bool // the arguments may look like flags
}

type declaredFlag struct {
	name, placeholder, help string
	general                 bool
	complete                completer
	refusal                 string
}

func newFlagSet() *flagSet {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return &flagSet{set: set}
}

func (f *flagSet) declare(usage, help string) *declaredFlag {
	name, placeholder, _ := strings.Cut(usage, "=")
	d := &declaredFlag{name: name, placeholder: placeholder, help: help, general: f.general}
	f.declared = append(f.declared, d)
	return d
}

func (f *flagSet) bool(p *bool, name, help string) *declaredFlag {
	d := f.declare(name, help)
	f.set.BoolVar(p, d.name, *p, "")
	return d
}

func (f *flagSet) string(p *string, usage, help string) *declaredFlag {
	d := f.declare(usage, help)
	f.set.StringVar(p, d.name, *p, "")
	return d
}

func (f *flagSet) int(p *int, usage, help string) *declaredFlag {
	d := f.declare(usage, help)
	f.set.IntVar(p, d.name, *p, "")
	return d
}

func (f *flagSet) uint64(p *uint64, usage, help string) *declaredFlag {
	d := f.declare(usage, help)
	f.set.Uint64Var(p, d.name, *p, "")
	return d
}

// duration declares a flag that takes a length of time, which cannot be negative.
func (f *flagSet) duration(p *time.Duration, usage, help string) *declaredFlag {
	return f.custom(usage, help, func(value string) (err error) {
		if *p, err = time.ParseDuration(value); err != nil || *p < 0 {
			return errors.New("want a duration such as 30s or 5m")
		}
		return nil
	})
}

// strings declares a flag that may be repeated.
func (f *flagSet) strings(p *[]string, usage, help string) *declaredFlag {
	return f.custom(usage, help, func(value string) error {
		*p = append(*p, value)
		return nil
	})
}

// custom declares a flag whose value is handed to set.
func (f *flagSet) custom(usage, help string, set func(string) error) *declaredFlag {
	d := f.declare(usage, help)
	f.set.Func(d.name, "", set)
	return d
}

// unsupported declares a flag of upstream that Drover cannot honour. Turning
// it on, or giving it a value, is an error that states the reason.
func (f *flagSet) unsupported(usage, reason string) {
	help := "Not supported: " + reason + "."
	if strings.Contains(usage, "=") {
		f.string(new(string), usage, help).refusal = reason
	} else {
		f.bool(new(bool), usage, help).refusal = reason
	}
}

// ui declares the -ui flag, which call.offerPage obeys.
func (f *flagSet) ui() { f.bool(new(bool), "ui", "Also open the matching page of the web UI.") }

// verbose declares the -verbose flag, which call.id obeys.
func (f *flagSet) verbose() {
	f.bool(new(bool), "verbose", "Show whole IDs and more detail.")
}

// isOn reports whether there is a boolean flag of that name that is true.
func (f *flagSet) isOn(name string) bool {
	found := f.set.Lookup(name)
	return found != nil && found.Value.String() == "true"
}

// given reports whether the flag was on the command line.
func (f *flagSet) given(name string) (given bool) {
	f.set.Visit(func(found *flag.Flag) { given = given || found.Name == name })
	return given
}

// parse sets the flags and returns the arguments that follow them.
func (f *flagSet) parse(args []string) ([]string, error) {
	if err := f.set.Parse(args); err != nil {
		return nil, usagef("%w", err)
	}
	for _, d := range f.declared {
		if found := f.set.Lookup(d.name); d.refusal != "" && found.Value.String() != found.DefValue {
			return nil, failf("The -%s flag is not supported: %s.", d.name, d.refusal)
		}
	}
	if f.verbatim || slices.Contains(args, "--") {
		return f.set.Args(), nil
	}
	// Otherwise "job stop web -purge" would stop web without purging it.
	for _, arg := range f.set.Args() {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if strings.HasPrefix(arg, "-") && f.set.Lookup(name) != nil {
			return nil, usagef("The -%s flag must come before the arguments", name)
		}
	}
	return f.set.Args(), nil
}

// completes sets how the flag's value is completed.
func (d *declaredFlag) completes(c completer) { d.complete = c }

func (d *declaredFlag) predictor(in invocation) complete.Predictor {
	if d.placeholder != "" && d.complete == nil {
		return complete.PredictAnything
	}
	return d.complete.predictor(in)
}

func (f *flagSet) helpSections() []string {
	var own, general []string
	for _, d := range f.declared {
		text := strings.TrimSuffix("  -"+d.name+"="+d.placeholder, "=") + "\n" + wrap(d.help, 4)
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

// wrap fills and indents paragraphs. One that starts with a space keeps its lines.
func wrap(text string, indent int) string {
	const width = 79
	margin := strings.Repeat(" ", indent)
	var paragraphs []string
	for p := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if !strings.HasPrefix(p, " ") {
			p = wordwrap.WrapString(strings.Join(strings.Fields(p), " "), uint(width-indent))
		}
		paragraphs = append(paragraphs, margin+strings.ReplaceAll(p, "\n", "\n"+margin))
	}
	return strings.Join(paragraphs, "\n\n")
}
