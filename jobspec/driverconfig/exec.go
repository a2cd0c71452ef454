package driverconfig

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// These are the driver fields of tasks whose config is an Exec and a Java.
const (
	ExecName = "exec"
	JavaName = "java"
)

// These are the values of pid_mode and ipc_mode.
const (
	PrivateNamespace = "private"
	HostNamespace    = "host"
)

// Exec is the config block of an exec task.
type Exec struct {
	Command string
	Args    []string
	ExecIsolation
}

// Java is the config block of a java task.
type Java struct {
	JarPath, Class, ClassPath string
	JVMOptions, Args          []string
	ExecIsolation
}

// ExecIsolation holds the keys that exec and java share.
type ExecIsolation struct {
	// PIDMode and IPCMode are empty for the agent's default.
	PIDMode, IPCMode string
	CapAdd, CapDrop  CapabilitySet
	// WorkDir is absolute within the task's root, or empty.
	WorkDir string
}

// DecodeExec decodes an interpolated config. The error names every key that is
// unknown, missing or wrong.
func DecodeExec(config map[string]any) (Exec, error) {
	return decodeExec(config, func(any) bool { return false })
}

// DecodeJava is like DecodeExec.
func DecodeJava(config map[string]any) (Java, error) {
	return decodeJava(config, func(any) bool { return false })
}

func decodeExec(config map[string]any, unresolved func(any) bool) (c Exec, err error) {
	err = c.keys(unresolved).decode(ExecName, config, "command")
	return c, err
}

func (c *Exec) keys(unresolved func(any) bool) fields {
	keys := c.ExecIsolation.keys(unresolved)
	keys["command"], keys["args"] = execKey(&c.Command, toString), execKey(&c.Args, toStrings)
	return keys
}

func decodeJava(config map[string]any, unresolved func(any) bool) (c Java, err error) {
	err = c.keys(unresolved).decode(JavaName, config, "jar_path", "class")
	return c, err
}

func (c *Java) keys(unresolved func(any) bool) fields {
	keys := c.ExecIsolation.keys(unresolved)
	keys["jar_path"], keys["class"] = execKey(&c.JarPath, toString), execKey(&c.Class, toString)
	keys["class_path"] = execKey(&c.ClassPath, toString)
	keys["jvm_options"], keys["args"] = execKey(&c.JVMOptions, toStrings), execKey(&c.Args, toStrings)
	return keys
}

func execKey[T any](dst *T, convert func(any) (T, error)) field {
	return fieldFor(dst, func(value any, _ bool) (err error) {
		*dst, err = optional(value, convert)
		return err
	})
}

// decode is read for exec and java, whose error lists the known keys.
func (f fields) decode(driver string, config map[string]any, needsOneOf ...string) error {
	var errs []error
	if !slices.ContainsFunc(needsOneOf, func(key string) bool { return config[key] != nil && config[key] != "" }) {
		errs = append(errs, fmt.Errorf(`%s config: "%s" is required`, driver, strings.Join(needsOneOf, `" or "`)))
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if declared, exists := f[key]; !exists {
			known := strings.Join(slices.Sorted(maps.Keys(f)), ", ")
			errs = append(errs, fmt.Errorf("%s config: %q is not a known key; the keys are %s", driver, key, known))
		} else if err := declared.read(config[key], false); err != nil {
			errs = append(errs, fmt.Errorf("%s config: %q %w", driver, key, err))
		}
	}
	return errors.Join(errs...)
}

// keys declares the shared keys. Of an unresolved value, only the type is checked.
func (c *ExecIsolation) keys(unresolved func(any) bool) fields {
	validText := func(must string, valid func(string) bool) func(any) (string, error) {
		return func(value any) (string, error) {
			text, err := toString(value)
			if text != "" && !unresolved(text) && !valid(text) {
				err = fmt.Errorf("must be %s, not %q", must, text)
			}
			return text, err
		}
	}
	mode := validText(`"private" or "host"`, func(text string) bool { return text == PrivateNamespace || text == HostNamespace })
	capabilities := func(value any) (CapabilitySet, error) {
		names, err := toStrings(value)
		if err != nil {
			return 0, err
		}
		return ParseCapabilitySet(slices.DeleteFunc(names, func(name string) bool { return unresolved(name) })...)
	}
	return fields{
		"pid_mode": execKey(&c.PIDMode, mode),
		"ipc_mode": execKey(&c.IPCMode, mode),
		"cap_add":  fieldFor(new([]string), execKey(&c.CapAdd, capabilities).read),
		"cap_drop": fieldFor(new([]string), execKey(&c.CapDrop, capabilities).read),
		"work_dir": execKey(&c.WorkDir, validText("an absolute path", path.IsAbs)),
	}
}
