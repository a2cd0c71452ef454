// Package driverconfig decodes the config block of a task for the built-in
// drivers. Admission and the drivers share it, so a job that is accepted is a
// job that its driver can read. jobspec/explain/drivers.txt describes each key.
package driverconfig

import (
	"reflect"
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

// Keys returns every key of every driver, as in "docker.auth.username", with the value that it has unless a task sets
// it. That value is not valid for a driver itself, or for a block.
func Keys() map[string]reflect.Value {
	keys := map[string]reflect.Value{}
	var add func(prefix string, declared fields)
	add = func(prefix string, declared fields) {
		for name, f := range declared {
			keys[prefix+name] = f.initial
			add(prefix+name+".", f.keys)
		}
	}
	add("", fields{
		RawExecName: {keys: new(RawExec).keys()},
		ExecName:    {keys: new(Exec).keys(holdsReference)},
		JavaName:    {keys: new(Java).keys(holdsReference)},
		DockerName:  {keys: new(Container).dockerKeys(new(""), new(""))},
		PodmanName:  {keys: new(Container).podmanKeys(new(""), new(true))},
	})
	return keys
}

func errorOf[T any](_ T, err error) error { return err }

func holdsReference(value any) bool {
	text, ok := value.(string)
	return ok && strings.Contains(text, "${")
}
