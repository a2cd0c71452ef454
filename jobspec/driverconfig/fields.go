package driverconfig

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

// A field declares one key.
type field struct {
	// read decodes a value into a struct field. With uninterpolated set, it checks
	// only the type of a value that holds a ${...} reference.
	read func(value any, uninterpolated bool) error
	// initial is what that struct field holds before, and keys are those of a block. Both are for Keys.
	initial reflect.Value
	keys    fields
}

func fieldFor[T any](dst *T, read func(value any, uninterpolated bool) error) field {
	return field{read: read, initial: reflect.ValueOf(*dst)}
}

// fields declares the keys of a block.
type fields map[string]field

// read returns one line for each key that is unknown or wrong.
func (f fields) read(block map[string]any, uninterpolated bool) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(block)) {
		declared, known := f[key]
		if !known {
			errs = append(errs, fmt.Errorf("%q is not a known key%s", key, f.suggest(key)))
		} else if block[key] != nil {
			errs = append(errs, prefixed(strconv.Quote(key)+" ", declared.read(block[key], uninterpolated)))
		}
	}
	return errors.Join(errs...)
}

func (f fields) suggest(key string) string {
	for _, known := range slices.Sorted(maps.Keys(f)) {
		if len(key) < 2*len(known) && levenshtein.Distance(key, known, nil) <= 1+len(known)/5 {
			return fmt.Sprintf("; did you mean %q?", known)
		}
	}
	return ""
}

// prefixed puts prefix before each line of an error.
func prefixed(prefix string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(prefix + strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
}

func parsedField[T any](dst *T, parse func(string) (T, error)) field {
	return fieldFor(dst, func(value any, uninterpolated bool) error {
		text, err := toString(value)
		if err != nil || uninterpolated && holdsReference(value) {
			return err
		}
		*dst, err = parse(text)
		return err
	})
}

func textField(dst *string) field {
	return fieldFor(dst, func(value any, _ bool) (err error) {
		*dst, err = toString(value)
		return err
	})
}

func textsField(dst *[]string) field {
	return fieldFor(dst, func(value any, _ bool) (err error) {
		*dst, err = toStrings(value)
		return err
	})
}

func listField[T any](dst *[]T, parse func(string) (T, error)) field {
	return fieldFor(new([]string), func(value any, uninterpolated bool) error {
		texts, err := toStrings(value)
		for _, text := range texts {
			if uninterpolated && holdsReference(text) {
				continue
			}
			item, problem := parse(text)
			*dst, err = append(*dst, item), errors.Join(err, problem)
		}
		return err
	})
}

func boolField(dst *bool) field {
	return parsedField(dst, func(text string) (bool, error) {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return false, fmt.Errorf("must be true or false, not %q", text)
		}
		return on, nil
	})
}

func intField(dst *int64, low, high int) field { return parsedField(dst, wholeNumber(low, high)) }

func wholeNumber(low, high int) func(string) (int64, error) {
	return func(text string) (int64, error) {
		n, err := toIntBetween(text, low, high)
		return int64(n), err
	}
}

func countField(dst *int64) field { return intField(dst, 0, math.MaxInt32) }

// choiceField also accepts "", as if the key were left out.
func choiceField(dst *string, choices ...string) field {
	return parsedField(dst, func(text string) (string, error) {
		if text != "" && !slices.Contains(choices, text) {
			return "", fmt.Errorf("must be one of %s, not %q", strings.Join(choices, ", "), text)
		}
		return text, nil
	})
}

// eachBlock takes one block or a list of them, since job files give both.
func eachBlock(keys fields, read func(block map[string]any, uninterpolated bool) error) field {
	var each func(any, bool) error
	each = func(value any, uninterpolated bool) (err error) {
		switch v := value.(type) {
		case map[string]any:
			return read(v, uninterpolated)
		case []map[string]any:
			for _, block := range v {
				err = errors.Join(err, read(block, uninterpolated))
			}
		case []any:
			for _, item := range v {
				err = errors.Join(err, each(item, uninterpolated))
			}
		default:
			err = fmt.Errorf("must be a block or map, not %s", describe(value))
		}
		return err
	}
	return field{read: each, keys: keys}
}

func blockField(declared fields) field { return eachBlock(declared, declared.read) }

func mapField[T any](dst *map[string]T, parse func(string) (T, error)) field {
	return fieldFor(dst, eachBlock(nil, func(block map[string]any, uninterpolated bool) (err error) {
		if *dst == nil {
			*dst = map[string]T{}
		}
		for _, key := range slices.Sorted(maps.Keys(block)) {
			var item T
			err = errors.Join(err, prefixed(strconv.Quote(key)+" ", parsedField(&item, parse).read(block[key], uninterpolated)))
			(*dst)[key] = item
		}
		return err
	}).read)
}

func textMapField(dst *map[string]string) field {
	return mapField(dst, func(text string) (string, error) { return text, nil })
}

func requireKey(block map[string]any, key string) error {
	if value := block[key]; value == nil || value == "" {
		return fmt.Errorf("%q is required", key)
	}
	return nil
}
