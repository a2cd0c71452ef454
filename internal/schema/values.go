package schema

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// ErrBlank is returned by a parser for which "" means that the key is left out.
var ErrBlank = errors.New("blank value")

// Quote quotes a value for a message, cut to 128 characters.
func Quote(s string) string {
	return fmt.Sprintf("%.128q", s)
}

// Text accepts any string.
func Text(s string) (string, error) {
	return s, nil
}

// Line refuses control characters. It is for text that ends up in logs, paths
// and environment variables.
func Line(s string) (string, error) {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return "", fmt.Errorf("%s contains a control character", Quote(s))
	}
	return s, nil
}

// Bool parses true or false, in any letter case, and 1 or 0.
func Bool(s string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(s))
	if err != nil {
		return false, fmt.Errorf("must be true or false, not %s", Quote(s))
	}
	return value, nil
}

// Between returns a parser for the whole numbers from low to high.
func Between(low, high int) func(string) (int, error) {
	return func(s string) (int, error) {
		value, err := strconv.ParseInt(s, 0, 0)
		if err != nil || int(value) < low || int(value) > high {
			return 0, fmt.Errorf("must be a whole number from %d to %d, not %s", low, high, Quote(s))
		}
		return int(value), nil
	}
}

// Number parses a finite number that is not negative.
func Number(s string) (float64, error) {
	value, err := strconv.ParseFloat(s, 64)
	if err != nil || value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("must be a number that is not negative, not %s", Quote(s))
	}
	return value, nil
}

// Duration parses a duration that is not negative.
func Duration(s string) (time.Duration, error) {
	if s == "" {
		return 0, ErrBlank
	}
	value, err := time.ParseDuration(s)
	if err != nil || value < 0 {
		return 0, fmt.Errorf(`must be a duration such as "30s" or "1h30m", not %s`, Quote(s))
	}
	return value, nil
}

// DurationAtLeast returns a parser for durations with a lower bound.
func DurationAtLeast(least time.Duration) func(string) (time.Duration, error) {
	return func(s string) (time.Duration, error) {
		value, err := Duration(s)
		if err == nil && value < least {
			return 0, fmt.Errorf("must be at least %s, not %s", least, Quote(s))
		}
		return value, err
	}
}

// OneOf returns a parser that accepts only the choices.
func OneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		if s == "" {
			return "", ErrBlank
		}
		if !slices.Contains(choices, T(s)) {
			return "", fmt.Errorf("must be one of %q, not %s", choices, Quote(s))
		}
		return T(s), nil
	}
}

// Parsers for the common ranges of whole numbers.
var (
	Count         = Between(0, math.MaxInt32)
	PositiveCount = Between(1, math.MaxInt32)
	Port          = Between(0, math.MaxUint16)
)

// SplitList splits at commas and drops blanks.
func SplitList(s string) []string {
	items := strings.Split(s, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

var sizeSyntax = regexp.MustCompile(`^([0-9.]+) *(?:([kmg])(i?))?b?$`)

// ByteSize reads "512", "1M", "1MB" (powers of 1000) and "1MiB" (of 1024).
func ByteSize(s string) (int, error) {
	if s == "" {
		return 0, ErrBlank
	}
	invalid := fmt.Errorf(`must be a size below 2 GiB such as "1MB" or "512KiB", not %s`, Quote(s))
	parts := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if parts == nil {
		return 0, invalid
	}
	size, err := strconv.ParseFloat(parts[1], 64)
	if unit := parts[2]; unit != "" {
		base := 1000.0
		if parts[3] == "i" {
			base = 1024
		}
		size *= math.Pow(base, float64(strings.Index("kmg", unit)+1))
	}
	if err != nil || size > math.MaxInt32 {
		return 0, invalid
	}
	return int(size), nil
}
