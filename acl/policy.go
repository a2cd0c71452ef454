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
)

// A Rule gives capabilities over whatever its name matches.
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
	root, err := parseText(text)
	if err != nil {
		return nil, err
	}
	var p policy
	if err := eachEntry(root, p.addBlock); err != nil {
		return nil, err
	}
	if len(p.rules) == 0 {
		return nil, errors.New("the policy has no rules")
	}
	return p.rules, nil
}

type policy struct{ rules []Rule }

func (p *policy) addBlock(entry hcltree.Node) error {
	scope := Scope(strings.ToLower(entry.Name))
	g, known := grammarOf(scope)
	switch {
	case !known || scope == Variables:
		return fmt.Errorf("unknown block %.64q", entry.Name)
	case !g.named:
		return eachBlock(entry, func(body hcltree.Node) error {
			if slices.ContainsFunc(p.rules, func(r Rule) bool { return r.Scope == scope }) {
				return fmt.Errorf("there is more than one %s block", scope)
			}
			return within(string(scope), p.addRule(Rule{Scope: scope}, g, body))
		})
	}
	return eachEntry(entry, func(named hcltree.Node) error {
		if named.Kind == hcltree.Scalar || named.Kind == hcltree.List && named.Name == "capabilities" {
			return fmt.Errorf(`a %s block needs a name, as in %[1]s "default" { ... }`, scope)
		}
		if !validName(scope, named.Name) {
			return fmt.Errorf("invalid %s name %.140q", scope, named.Name)
		}
		return within(fmt.Sprintf("%s %q", scope, named.Name), eachBlock(named, func(body hcltree.Node) error {
			return p.addRule(Rule{Scope: scope, Name: named.Name}, g, body)
		}))
	})
}

func within(where string, err error) error {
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

// addRule refuses a key that it does not know: it could be a misspelt deny.
func (p *policy) addRule(rule Rule, g grammar, body hcltree.Node) error {
	for _, entry := range body.Children {
		var more []Capability
		var err error
		switch key := strings.ToLower(entry.Name); {
		case key == "policy" && g.shorthands != nil:
			more, err = g.expand(entry)
		case key == "capabilities" && g.capabilities != "":
			more, err = g.listed(rule.Scope, entry)
		case key == "variables" && rule.Scope == Namespace:
			err = eachBlock(entry, func(paths hcltree.Node) error { return p.addVariables(rule.Name, paths) })
		default:
			err = fmt.Errorf("unknown key %.64q", entry.Name)
		}
		if err != nil {
			return err
		}
		rule.Capabilities = merged(rule.Capabilities, more)
	}
	if g.capabilities == "" && len(rule.Capabilities) == 0 {
		return errors.New("it needs a policy")
	}
	p.rules = append(p.rules, rule)
	return nil
}

func merged(have, more []Capability) []Capability {
	for _, c := range more {
		if !slices.Contains(have, c) {
			have = append(have, c)
		}
	}
	return have
}

func (g grammar) expand(shorthand hcltree.Node) ([]Capability, error) {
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

func (g grammar) listed(scope Scope, names hcltree.Node) (all []Capability, err error) {
	if names.Kind != hcltree.List {
		return nil, errors.New("capabilities must be a list")
	}
	known := append(capabilitiesIn(g.capabilities), Deny)
	for _, name := range names.Children {
		if !slices.Contains(known, Capability(name.Text)) {
			return nil, fmt.Errorf("invalid capability %.64q", name.Text)
		}
		all = merged(all, implied(scope, name.Text))
	}
	return all, nil
}

func (p *policy) addVariables(namespace string, paths hcltree.Node) error {
	g, _ := grammarOf(Variables)
	before := len(p.rules)
	err := eachEntry(paths, func(entry hcltree.Node) error {
		if !strings.EqualFold(entry.Name, "path") {
			return fmt.Errorf("unknown key %.64q", entry.Name)
		}
		return eachEntry(entry, func(path hcltree.Node) error {
			if path.Name == "" || path.Name[0] == '/' || len(path.Name) > maxPathBytes || strings.ContainsRune(path.Name, 0) {
				return fmt.Errorf("invalid path %.64q: it must have 1 to %d bytes, and not start with a slash", path.Name, maxPathBytes)
			}
			return within(fmt.Sprintf("path %q", path.Name), eachBlock(path, func(body hcltree.Node) error {
				return p.addRule(Rule{Scope: Variables, Name: namespace, Path: path.Name}, g, body)
			}))
		})
	})
	if err == nil && len(p.rules) == before {
		err = errors.New("it needs a path block")
	}
	return within("variables", err)
}
