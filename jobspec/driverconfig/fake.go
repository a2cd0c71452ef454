package driverconfig

// DefineFake lets a test admit jobs for a driver of its own, with any config.
// Call it where a package variable is declared.
func DefineFake(name string) struct{} {
	return defineDriver(name, func(map[string]any) error { return nil })
}
