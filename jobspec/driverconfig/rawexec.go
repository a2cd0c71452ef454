package driverconfig

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
)

// RawExecName is the driver field of a task whose config is a RawExec.
const RawExecName = "raw_exec"

// RawExec is the config block of a raw_exec task.
type RawExec struct {
	Command string
	Args    []string
	// WorkDir is absolute, or empty for the task's directory.
	WorkDir     string
	OOMScoreAdj int
	// DeniedEnvvars are names to withhold from the task; * matches any text.
	DeniedEnvvars []string
}

// DecodeRawExec decodes an interpolated config. The error names every key that
// is unknown, missing or wrong.
func DecodeRawExec(config map[string]any) (RawExec, error) {
	return decodeRawExec(config, func(any) bool { return false })
}

// decodeRawExec checks only the type of a value that is still unresolved.
func decodeRawExec(config map[string]any, unresolved func(any) bool) (RawExec, error) {
	var (
		decoded RawExec
		errs    []error
	)
	if command := config["command"]; command == nil || command == "" {
		errs = append(errs, errors.New(`raw_exec config: "command" is required`))
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if err := decoded.set(key, config[key], unresolved(config[key])); err != nil {
			errs = append(errs, fmt.Errorf("raw_exec config: %q %w", key, err))
		}
	}
	if len(errs) > 0 {
		return RawExec{}, errors.Join(errs...)
	}
	return decoded, nil
}

func (c *RawExec) set(key string, value any, unresolved bool) error {
	if declared, exists := c.keys()[key]; exists {
		return declared.read(value, unresolved)
	} else if key == "cgroup_v1_override" || key == "cgroup_v2_override" {
		return errors.New("is not supported: every task runs in a cgroup of its own")
	}
	return errors.New("is not a known key; the keys are args, command, denied_envvars, oom_score_adj and work_dir")
}

func (c *RawExec) keys() fields {
	return fields{
		"command":        execKey(&c.Command, toString),
		"args":           execKey(&c.Args, toStrings),
		"denied_envvars": execKey(&c.DeniedEnvvars, toStrings),
		"work_dir": fieldFor(&c.WorkDir, func(value any, unresolved bool) (err error) {
			if c.WorkDir, err = optional(value, toString); c.WorkDir != "" && !unresolved && !path.IsAbs(c.WorkDir) {
				err = fmt.Errorf("must be an absolute path, not %q", c.WorkDir)
			}
			return err
		}),
		"oom_score_adj": fieldFor(&c.OOMScoreAdj, func(value any, unresolved bool) (err error) {
			if value != nil && !unresolved {
				c.OOMScoreAdj, err = toIntBetween(value, 0, 1000)
			}
			return err
		}),
	}
}
