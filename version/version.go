// Package version names this build.
package version

const (
	// Drover is Drover's own version.
	Drover = "0.2.0"

	// Compatible is the upstream release whose interface Drover follows.
	Compatible = "1.11.3"

	// Full is what the CLI, the API and node attributes report. The Drover
	// part is build metadata, so version constraints compare as Compatible.
	Full = Compatible + "+drover." + Drover
)
