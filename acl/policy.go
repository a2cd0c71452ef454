package acl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover/drover/internal/hcltree"
)

const (
	maxNameBytes = 128
	// maxPathBytes leaves room for wildcards in the longest path of a variable.
	maxPathBytes = 256
	// defaultNamespace is that of a namespace block without a name.
	defaultNamespace = "default"
)

// A Rule grants capabilities on whatever its name matches.
type Rule struct {
	Scope Scope
	// Name may hold "*". It is empty in a scope without names, and for
	// variables it is the namespace's.
	Name string
	// Path is set for variables, and may hold "*" too.
	Path string
	// Capabilities include those of the rule's shorthand.
	Capabilities []Capability
}

// Parse reads a policy in HCL or JSON.
func Parse(text string) ([]Rule, error) {
	var b ruleBuilder
	if err := b.addPolicy(text); err != nil {
		return nil, err
	}
	if len(b.rules) == 0 {
		return nil, errors.New("the policy has no rules")
	}
	return b.rules, nil
}

// HasUnlabeledNamespace reports whether a policy has a namespace block without a name,
// which Drover 0.1.0 cannot read.
func HasUnlabeledNamespace(text string) bool {
	var b ruleBuilder
	return b.addPolicy(text) == nil && b.unlabeled
}

// ruleBuilder collects the rules of one policy.
type ruleBuilder struct {
	rules     []Rule
	unlabeled bool
}

func (b *ruleBuilder) addPolicy(text string) error {
	root, err := parseText(text)
	if err != nil {
		return err
	}
	return eachEntry(root, b.addBlock)
}

func (b *ruleBuilder) addBlock(entry hcltree.Node) error {
	scope := Scope(strings.ToLower(entry.Name))
	g, known := grammarOf(scope)
	switch {
	case !known || scope == Variables:
		return fmt.Errorf("unknown block %.64q", entry.Name)
	case !g.named:
		return eachBlock(entry, func(body hcltree.Node) error {
			if slices.ContainsFunc(b.rules, func(r Rule) bool { return r.Scope == scope }) {
				return fmt.Errorf("there is more than one %s block", scope)
			}
			return inContext(string(scope), b.addRule(Rule{Scope: scope}, g, body))
		})
	}
	return eachBlock(entry, func(block hcltree.Node) error {
		if scope == Namespace && isUnlabeled(block) {
			b.unlabeled = true
			return inContext(string(scope), b.addRule(Rule{Scope: scope, Name: defaultNamespace}, g, block))
		}
		return b.addNamedRules(scope, g, block)
	})
}

// isUnlabeled reports whether a namespace block holds a rule's keys, where it would have names.
func isUnlabeled(block hcltree.Node) bool {
	isPath := func(entry hcltree.Node) bool { return strings.EqualFold(entry.Name, "path") }
	return slices.ContainsFunc(block.Children, func(entry hcltree.Node) bool {
		return isSetting(entry) || strings.EqualFold(entry.Name, string(Variables)) && slices.ContainsFunc(entry.Children, isPath)
	})
}

func isSetting(entry hcltree.Node) bool {
	return entry.Kind == hcltree.Scalar || entry.Kind == hcltree.List && entry.Name == "capabilities"
}

func (b *ruleBuilder) addNamedRules(scope Scope, g grammar, block hcltree.Node) error {
	return eachEntry(block, func(named hcltree.Node) error {
		if isSetting(named) {
			return fmt.Errorf(`a %s block needs a name, as in %[1]s "default" { ... }`, scope)
		}
		if !validName(scope, named.Name) {
			return fmt.Errorf("invalid %s name %.140q", scope, named.Name)
		}
		return inContext(fmt.Sprintf("%s %q", scope, named.Name), eachBlock(named, func(body hcltree.Node) error {
			return b.addRule(Rule{Scope: scope, Name: named.Name}, g, body)
		}))
	})
}

func inContext(where string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}

func validName(scope Scope, name string) bool {
	return name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, func(c rune) bool {
		alphanumeric := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
		return !alphanumeric && c != '-' && c != '*' && (c != '_' || scope == Namespace)
	})
}

// addRule refuses an unknown key, since ignoring it could drop a misspelt deny.
func (b *ruleBuilder) addRule(rule Rule, g grammar, body hcltree.Node) error {
	for _, entry := range body.Children {
		var more []Capability
		var err error
		switch key := strings.ToLower(entry.Name); {
		case key == "policy" && g.shorthands != nil:
			more, err = g.expandShorthand(entry)
		case key == "capabilities" && g.capabilities != "":
			more, err = g.parseCapabilities(rule.Scope, entry)
		case key == "variables" && rule.Scope == Namespace:
			err = eachBlock(entry, func(paths hcltree.Node) error { return b.addVariables(rule.Name, paths) })
		default:
			err = fmt.Errorf("unknown key %.64q", entry.Name)
		}
		if err != nil {
			return err
		}
		rule.Capabilities = union(rule.Capabilities, more)
	}
	if g.capabilities == "" && len(rule.Capabilities) == 0 {
		return errors.New("it needs a policy")
	}
	b.rules = append(b.rules, rule)
	return nil
}

func union(have, more []Capability) []Capability {
	for _, c := range more {
		if !slices.Contains(have, c) {
			have = append(have, c)
		}
	}
	return have
}

func (g grammar) expandShorthand(shorthand hcltree.Node) ([]Capability, error) {
	names, known := g.shorthands[shorthand.Text]
	switch {
	case shorthand.Kind != hcltree.Scalar:
		return nil, errors.New("policy must be a string")
	case shorthand.Text == string(Deny):
		return []Capability{Deny}, nil
	case !known && shorthand.Text != "":
		return nil, fmt.Errorf("invalid policy %.64q: expected %s or deny", shorthand.Text, strings.Join(slices.Sorted(maps.Keys(g.shorthands)), ", "))
	}
	return capabilitiesIn(names), nil
}

func (g grammar) parseCapabilities(scope Scope, names hcltree.Node) (all []Capability, err error) {
	if names.Kind != hcltree.List {
		return nil, errors.New("capabilities must be a list")
	}
	known := append(capabilitiesIn(g.capabilities), Deny)
	for _, name := range names.Children {
		if !slices.Contains(known, Capability(name.Text)) {
			return nil, fmt.Errorf("invalid capability %.64q", name.Text)
		}
		all = union(all, implied(scope, name.Text))
	}
	return all, nil
}

func (b *ruleBuilder) addVariables(namespace string, paths hcltree.Node) error {
	g, _ := grammarOf(Variables)
	before := len(b.rules)
	err := eachEntry(paths, func(entry hcltree.Node) error {
		if !strings.EqualFold(entry.Name, "path") {
			return fmt.Errorf("unknown key %.64q", entry.Name)
		}
		return eachEntry(entry, func(path hcltree.Node) error {
			if path.Name == "" || path.Name[0] == '/' || len(path.Name) > maxPathBytes || strings.ContainsRune(path.Name, 0) {
				return fmt.Errorf("invalid path %.64q: it must have 1 to %d bytes, and not start with a slash", path.Name, maxPathBytes)
			}
			return inContext(fmt.Sprintf("path %q", path.Name), eachBlock(path, func(body hcltree.Node) error {
				return b.addRule(Rule{Scope: Variables, Name: namespace, Path: path.Name}, g, body)
			}))
		})
	})
	if err == nil && len(b.rules) == before {
		err = errors.New("it needs a path block")
	}
	return inContext("variables", err)
}
