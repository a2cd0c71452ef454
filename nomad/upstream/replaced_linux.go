package upstream

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"slices"
	"syscall"
)

const mainPackage = "github.com/hashicorp/nomad"

// helperModes are the first arguments with which upstream's agent runs its own path.
var helperModes = []string{"logmon", "executor", "docker_logger", "libcontainer-shim", "artifact-isolation", "template-render"}

// IsHelperMode reports whether an argument asks for one of upstream's helper processes.
func IsHelperMode(arg string) bool { return slices.Contains(helperModes, arg) }

// BecomeHelper serves an agent of upstream whose binary Drover has replaced on disk. The kernel
// keeps the old file while that agent runs, so this process turns into it. It returns only on an error.
func BecomeHelper() error {
	parent := fmt.Sprintf("/proc/%d/exe", os.Getppid())
	if info, err := buildinfo.ReadFile(parent); err != nil || info.Path != mainPackage {
		return fmt.Errorf("%q is a helper process of upstream's agent, and only that agent can start it", os.Args[1])
	}
	return syscall.Exec(parent, os.Args, os.Environ())
}
