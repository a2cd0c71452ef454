// Package driverconfig decodes the config block of a task for the built-in
// drivers. Admission and the drivers share it, so a job that is accepted is a
// job that its driver can read.
package driverconfig

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Check reports every mistake in a task's config that can be seen before its
// ${...} references are filled in. It accepts any config of a driver that it
// does not know.
func Check(driver string, config map[string]any) error {
	if check := checks[driver]; check != nil {
		return check(config)
	}
	return nil
}

// BuiltIn reports whether Drover has the driver.
func BuiltIn(driver string) bool { return checks[driver] != nil }

var checks = map[string]func(config map[string]any) error{
	RawExecName: func(config map[string]any) error {
		_, err := decodeRawExec(config, holdsReference)
		return err
	},
}

// defineDriver adds a built-in driver, from the file that decodes its config.
func defineDriver(name string, check func(config map[string]any) error) struct{} {
	checks[name] = check
	return struct{}{}
}

func holdsReference(value any) bool {
	text, ok := value.(string)
	return ok && strings.Contains(text, "${")
}

// toString accepts what the job language converts to a string.
func toString(value any) (string, error) {
	switch v := value.(type) {
	case string:
		if strings.ContainsRune(v, 0) {
			return "", errors.New("must not contain a NUL byte")
		}
		return v, nil
	case bool, int, int64:
		return fmt.Sprint(v), nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	default:
		return "", fmt.Errorf("must be a string, not %s", describe(value))
	}
}

func toStrings(value any) ([]string, error) {
	switch list := value.(type) {
	case []any:
		return elementsToStrings(list)
	case []string:
		return elementsToStrings(list)
	default:
		return nil, fmt.Errorf("must be a list of strings, not %s", describe(value))
	}
}

func elementsToStrings[T any](list []T) ([]string, error) {
	texts := make([]string, len(list))
	for i, element := range list {
		text, err := toString(element)
		if err != nil {
			return nil, fmt.Errorf("element %d %w", i+1, err)
		}
		texts[i] = text
	}
	return texts, nil
}

func toIntBetween(value any, low, high int) (int, error) {
	text, err := toString(value)
	if err != nil {
		return 0, fmt.Errorf("must be a number, not %s", describe(value))
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("must be a whole number from %d to %d, not %q", low, high, text)
	}
	return n, nil
}

func describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case string:
		return "a string"
	case bool:
		return "a bool"
	case int, int64, float64:
		return "a number"
	case []any, []string:
		return "a list"
	default:
		return "a block or map"
	}
}
