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
	keys := c.keys(unresolved)
	keys["command"], keys["args"] = execKey(&c.Command, toString), execKey(&c.Args, toStrings)
	err = keys.decode(ExecName, config, "command")
	return c, err
}

func decodeJava(config map[string]any, unresolved func(any) bool) (c Java, err error) {
	keys := c.keys(unresolved)
	keys["jar_path"], keys["class"] = execKey(&c.JarPath, toString), execKey(&c.Class, toString)
	keys["class_path"] = execKey(&c.ClassPath, toString)
	keys["jvm_options"], keys["args"] = execKey(&c.JVMOptions, toStrings), execKey(&c.Args, toStrings)
	err = keys.decode(JavaName, config, "jar_path", "class")
	return c, err
}

// execKeys maps each key to the function that decodes and stores its value.
type execKeys map[string]func(value any) error

func execKey[T any](field *T, convert func(any) (T, error)) func(any) error {
	return func(value any) (err error) {
		*field, err = optional(value, convert)
		return err
	}
}

func (keys execKeys) decode(driver string, config map[string]any, needsOneOf ...string) error {
	var errs []error
	if !slices.ContainsFunc(needsOneOf, func(key string) bool { return config[key] != nil && config[key] != "" }) {
		errs = append(errs, fmt.Errorf(`%s config: "%s" is required`, driver, strings.Join(needsOneOf, `" or "`)))
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if set := keys[key]; set == nil {
			known := strings.Join(slices.Sorted(maps.Keys(keys)), ", ")
			errs = append(errs, fmt.Errorf("%s config: %q is not a known key; the keys are %s", driver, key, known))
		} else if err := set(config[key]); err != nil {
			errs = append(errs, fmt.Errorf("%s config: %q %w", driver, key, err))
		}
	}
	return errors.Join(errs...)
}

// keys declares the shared keys. Of an unresolved value, only the type is checked.
func (c *ExecIsolation) keys(unresolved func(any) bool) execKeys {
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
	return execKeys{
		"pid_mode": execKey(&c.PIDMode, mode),
		"ipc_mode": execKey(&c.IPCMode, mode),
		"cap_add":  execKey(&c.CapAdd, capabilities),
		"cap_drop": execKey(&c.CapDrop, capabilities),
		"work_dir": execKey(&c.WorkDir, validText("an absolute path", path.IsAbs)),
	}
}
