package acl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	root, err := readText(text)
	if err != nil {
		return nil, err
	}
	var p policy
	if err := root.eachEntry(p.addBlock); err != nil {
		return nil, err
	}
	if len(p.rules) == 0 {
		return nil, errors.New("the policy has no rules")
	}
	return p.rules, nil
}

type policy struct{ rules []Rule }

func (p *policy) addBlock(entry value) error {
	scope := Scope(strings.ToLower(entry.key))
	g, known := grammarOf(scope)
	switch {
	case !known || scope == Variables:
		return fmt.Errorf("unknown block %.64q", entry.key)
	case !g.named:
		return entry.eachBlock(func(body value) error {
			if slices.ContainsFunc(p.rules, func(r Rule) bool { return r.Scope == scope }) {
				return fmt.Errorf("there is more than one %s block", scope)
			}
			return within(string(scope), p.addRule(Rule{Scope: scope}, g, body))
		})
	}
	return entry.eachEntry(func(named value) error {
		if named.shape == single || named.shape == list && named.key == "capabilities" {
			return fmt.Errorf(`a %s block needs a name, as in %[1]s "default" { ... }`, scope)
		}
		if !validName(scope, named.key) {
			return fmt.Errorf("invalid %s name %.140q", scope, named.key)
		}
		return within(fmt.Sprintf("%s %q", scope, named.key), named.eachBlock(func(body value) error {
			return p.addRule(Rule{Scope: scope, Name: named.key}, g, body)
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
func (p *policy) addRule(rule Rule, g grammar, body value) error {
	for _, entry := range body.parts {
		var more []Capability
		var err error
		switch key := strings.ToLower(entry.key); {
		case key == "policy" && g.shorthands != nil:
			more, err = g.expand(entry)
		case key == "capabilities" && g.capabilities != "":
			more, err = g.listed(rule.Scope, entry)
		case key == "variables" && rule.Scope == Namespace:
			err = entry.eachBlock(func(paths value) error { return p.addVariables(rule.Name, paths) })
		default:
			err = fmt.Errorf("unknown key %.64q", entry.key)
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

func (g grammar) expand(shorthand value) ([]Capability, error) {
	names, known := g.shorthands[shorthand.text]
	switch {
	case shorthand.shape != single:
		return nil, errors.New("policy must be a string")
	case shorthand.text == string(Deny):
		return []Capability{Deny}, nil
	case !known && shorthand.text != "":
		return nil, fmt.Errorf("invalid policy %.64q: expected %s or deny", shorthand.text, strings.Join(slices.Sorted(maps.Keys(g.shorthands)), ", "))
	}
	return capabilitiesIn(names), nil
}

func (g grammar) listed(scope Scope, names value) (all []Capability, err error) {
	if names.shape != list {
		return nil, errors.New("capabilities must be a list")
	}
	known := append(capabilitiesIn(g.capabilities), Deny)
	for _, name := range names.parts {
		if !slices.Contains(known, Capability(name.text)) {
			return nil, fmt.Errorf("invalid capability %.64q", name.text)
		}
		all = merged(all, implied(scope, name.text))
	}
	return all, nil
}

func (p *policy) addVariables(namespace string, paths value) error {
	g, _ := grammarOf(Variables)
	before := len(p.rules)
	err := paths.eachEntry(func(entry value) error {
		if !strings.EqualFold(entry.key, "path") {
			return fmt.Errorf("unknown key %.64q", entry.key)
		}
		return entry.eachEntry(func(path value) error {
			if path.key == "" || path.key[0] == '/' || len(path.key) > maxPathBytes || strings.ContainsRune(path.key, 0) {
				return fmt.Errorf("invalid path %.64q: it must have 1 to %d bytes, and not start with a slash", path.key, maxPathBytes)
			}
			return within(fmt.Sprintf("path %q", path.key), path.eachBlock(func(body value) error {
				return p.addRule(Rule{Scope: Variables, Name: namespace, Path: path.key}, g, body)
			}))
		})
	})
	if err == nil && len(p.rules) == before {
		err = errors.New("it needs a path block")
	}
	return within("variables", err)
}
