package upstream

import (
	"fmt"

	"github.com/hashicorp/go-version"
)

var readable = version.MustConstraints(version.NewConstraint(">= 1.7, < 1.12"))

// CheckRelease refuses a release, such as "1.6.2", whose files Drover was not made to read.
func CheckRelease(release string) error {
	parsed, err := version.NewVersion(release)
	switch {
	case err != nil:
		return fmt.Errorf("it runs the unknown release %q", release)
	case !readable.Check(parsed.Core()):
		return fmt.Errorf("it runs release %s, and Drover takes over only 1.7 to 1.11", release)
	case parsed.Metadata() != "":
		return fmt.Errorf("it runs %s, and Drover takes over only the community edition", release)
	}
	return nil
}
