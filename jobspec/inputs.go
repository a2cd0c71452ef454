package jobspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"
)

const envPrefix = "NOMAD_VAR_"

// applyInputs sets variables from the environment, from files and from flags;
// the later wins.
func (ev *evaluator) applyInputs(variables map[string]*variable, opts Options, submission *api.JobSubmission) {
	declared := func(name string, at hcl.Range) bool {
		switch {
		case variables[name] != nil:
			return true
		case opts.Strict:
			ev.fail(at, "Undefined variable", "The job file declares no variable %q. Declare it, or pass -hcl2-strict=false.", name)
		default:
			ev.warn(at, "the job file declares no variable %q, so its value is ignored", name)
		}
		return false
	}

	files := ev.readVarFiles(opts)
	for _, name := range slices.Sorted(maps.Keys(files.values)) {
		if set := files.values[name]; declared(name, set.NameRange) {
			ev.assign(variables[name], set.value, set.Expr.Range())
		}
	}

	texts, origins := map[string]string{}, map[string]string{}
	for _, entry := range opts.Env {
		key, text, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(key, envPrefix)
		if _, inFile := files.values[name]; ours && !inFile && variables[name] != nil {
			texts[name], origins[name] = text, key
		}
	}
	for _, flag := range opts.Vars {
		name, text, ok := strings.Cut(flag, "=")
		if !ok {
			ev.fail(startOf("-var "+flag), "Invalid -var flag", "Write it as NAME=VALUE.")
			continue
		}
		texts[name], origins[name] = text, "-var "+name
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if at := startOf(origins[name]); declared(name, at) {
			ev.assignText(variables[name], texts[name], at)
		}
	}

	submission.VariableFlags = texts
	submission.Variables = files.submitted()
}

func startOf(origin string) hcl.Range {
	return hcl.Range{Filename: "<" + origin + ">", Start: hcl.InitialPos, End: hcl.InitialPos}
}

// assignText takes the text literally for a string or a number, and as an HCL
// expression for any other type.
func (ev *evaluator) assignText(v *variable, text string, at hcl.Range) {
	if len(text) > MaxFileBytes {
		ev.exceed(at, "The value is larger than %d MiB.", MaxFileBytes>>20)
		return
	}
	if v.typ == cty.Number && !ev.checkNumber(at, cty.StringVal(text)) {
		return
	}
	if v.typ == cty.NilType || v.typ == cty.String || v.typ == cty.Number {
		ev.assign(v, cty.StringVal(text), at)
		return
	}

	src := []byte(text)
	ev.sources[at.Filename] = src
	if !ev.checkSource(hclsyntax.LexExpression, src, at.Filename, at.Start) {
		return
	}
	expr, diags := hclsyntax.ParseExpression(src, at.Filename, at.Start)
	if !ev.check(diags) {
		return
	}
	if value, ok := ev.eval(expr, nil); ok {
		ev.assign(v, value, expr.Range())
	}
}

// varFiles is the merged content of all variables files.
type varFiles struct {
	values     map[string]assignment
	texts      []string
	overridden bool // one file sets a name that another did
	hasJSON    bool
}

type assignment struct {
	*hcl.Attribute
	value cty.Value
}

func (ev *evaluator) readVarFiles(opts Options) *varFiles {
	files := &varFiles{values: map[string]assignment{}}
	for _, path := range opts.VarFiles {
		src, err := readFile(path)
		if err != nil {
			ev.errors = append(ev.errors, fmt.Sprintf("cannot read the variables file: %v", err))
			continue
		}
		ev.addVarFile(files, src, path, "\n")
	}
	if opts.VarText != "" {
		ev.addVarFile(files, []byte(opts.VarText), "<variables>", "")
	}
	return files
}

func (ev *evaluator) addVarFile(files *varFiles, src []byte, filename, separator string) {
	text, err := cleanText(src, filename)
	if err != nil {
		ev.errors = append(ev.errors, err.Error())
		return
	}
	body := ev.parseFile(text, filename)
	if body == nil {
		return
	}
	_, native := body.(*hclsyntax.Body)
	files.hasJSON = files.hasJSON || !native
	files.texts = append(files.texts, string(text)+separator)

	for _, attr := range ev.attributes(body) {
		if value, ok := ev.eval(attr.Expr, nil); ok {
			_, again := files.values[attr.Name]
			files.overridden = files.overridden || again
			files.values[attr.Name] = assignment{attr, value}
		}
	}
}

// submitted joins the files into one text for the job submission. If that would
// not parse, it writes out the final values instead.
func (f *varFiles) submitted() string {
	if len(f.texts) < 2 || !f.overridden && !f.hasJSON {
		return strings.Join(f.texts, "")
	}
	merged := hclwrite.NewEmptyFile()
	for _, name := range slices.Sorted(maps.Keys(f.values)) {
		if hclsyntax.ValidIdentifier(name) { // no other can be declared
			merged.Body().SetAttributeValue(name, f.values[name].value)
		}
	}
	return string(merged.Bytes())
}
