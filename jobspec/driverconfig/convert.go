package driverconfig

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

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

// optional reads null as a key that was left out.
func optional[T any](value any, convert func(any) (T, error)) (T, error) {
	if value == nil {
		var zero T
		return zero, nil
	}
	return convert(value)
}
