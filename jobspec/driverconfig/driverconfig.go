// Package driverconfig decodes the config block of a task for the built-in
// drivers. Admission and the drivers share it, so a job that is accepted is a
// job that its driver can read.
package driverconfig

import (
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

// checks lists the built-in drivers, each with the check of a config that is not yet interpolated.
var checks = map[string]func(config map[string]any) error{
	RawExecName: func(config map[string]any) error { return errorOf(decodeRawExec(config, holdsReference)) },
	ExecName:    func(config map[string]any) error { return errorOf(decodeExec(config, holdsReference)) },
	JavaName:    func(config map[string]any) error { return errorOf(decodeJava(config, holdsReference)) },
	DockerName:  func(config map[string]any) error { return errorOf(decodeDocker(config, true)) },
	PodmanName:  func(config map[string]any) error { return errorOf(decodePodman(config, true)) },
}

func errorOf[T any](_ T, err error) error { return err }

func holdsReference(value any) bool {
	text, ok := value.(string)
	return ok && strings.Contains(text, "${")
}
