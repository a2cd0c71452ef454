// Package race is for the few tests that cannot run unchanged under the race detector.
package race

import (
	"runtime/debug"
	"slices"
)

// Enabled reports whether the test was built with -race.
func Enabled() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
