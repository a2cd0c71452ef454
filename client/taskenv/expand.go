package taskenv

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxExpansion bounds how much one text grows. Linux passes no variable or
// argument above 128 KiB to a program.
const maxExpansion = 1 << 20

var (
	reference = regexp.MustCompile(`\$\{[^${}]+\}`)
	// A driver's config also knows the escapes and directives of HCL.
	configReference = regexp.MustCompile(`\$\$\{|%%\{|\$\{[^{}]*\}|\$\{|%\{~?\s*(?:if|for)\b`)
	plainName       = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	index           = regexp.MustCompile(`\["([^"]*)"\]`)
)

var errComputes = errors.New("the text holds more than names")

// expand replaces the references that lookup knows, and keeps the others.
func expand(text string, lookup func(string) (string, bool)) (string, error) {
	return replace(text, reference, func(match string) (string, error) {
		if value, ok := lookup(match[2 : len(match)-1]); ok {
			return value, nil
		}
		return match, nil
	})
}

func replace(text string, pattern *regexp.Regexp, with func(string) (string, error)) (result string, err error) {
	if !strings.Contains(text, "{") {
		return text, nil
	}
	added := 0
	result = pattern.ReplaceAllStringFunc(text, func(match string) string {
		if err != nil {
			return ""
		}
		value, failed := with(match)
		if added += len(value) - len(match); added > maxExpansion {
			failed = fmt.Errorf("its references add more than %d bytes", maxExpansion)
		}
		err = cmp.Or(err, failed)
		return value
	})
	if err != nil {
		return "", err
	}
	return result, nil
}

// Config returns a copy of a driver's config with its references filled in.
// Here, as upstream has it, an unknown reference is an error.
func (e *Env) Config(config map[string]any) (map[string]any, error) {
	filled := make(map[string]any, len(config))
	for key, value := range config {
		name, err := e.configText(key)
		if err == nil {
			filled[name], err = e.configValue(value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return filled, nil
}

// configValue takes the types that JSON decodes to.
func (e *Env) configValue(value any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return e.configText(value)
	case map[string]any:
		return e.Config(value)
	case []any:
		filled := make([]any, len(value))
		for i, item := range value {
			if filled[i], err = e.configValue(item); err != nil {
				return nil, err
			}
		}
		return filled, nil
	}
	return value, nil
}

// configText fills in plain names itself, which also admits those that HCL
// cannot spell. A text with anything else in it is an HCL template.
func (e *Env) configText(text string) (string, error) {
	filled, err := replace(text, configReference, func(match string) (string, error) {
		if match == "$${" || match == "%%{" {
			return match[1:], nil
		}
		name := index.ReplaceAllString(strings.TrimSpace(strings.TrimSuffix(match[2:], "}")), ".$1")
		if match[0] == '%' {
			return "", errComputes
		} else if value, ok := e.configName(name); ok {
			return value, nil
		} else if plainName.MatchString(name) && !slices.Contains([]string{"true", "false", "null"}, name) {
			return "", fmt.Errorf("%s names no variable of the task and no fact of this node", match)
		}
		return "", errComputes
	})
	if errors.Is(err, errComputes) {
		return e.evaluate(text)
	}
	return filled, err
}

func (e *Env) configName(name string) (string, bool) {
	if value, ok := e.lookup(name); ok {
		return value, true
	}
	return e.lookup(strings.TrimPrefix(name, "env."))
}
