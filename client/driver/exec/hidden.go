package exec

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper/jail"
	"github.com/drover/drover/jobspec/driverconfig"
)

// hostSecretPatterns find copies that editors, package managers and people have made.
var hostSecretPatterns = []string{`/etc/*shadow[.~_\-]*`, "/etc/ssh/ssh_host_*key*"}

// backupSuffixes are added to the name of each of the agent's files.
var backupSuffixes = []string{"", "~", ".bak", ".old", ".orig", ".new", ".tmp"}

// Hide adds to the agent's paths that no task sees, also for the tasks that run, whichever driver of the keeper started them.
func (d *Driver) Hide(paths []string) error {
	all := slices.Concat(*d.hidden.Load(), paths)
	slices.Sort(all)
	d.hidden.Store(new(slices.Compact(all)))
	return d.hideFromRunning()
}

func (d *Driver) hideFromRunning() error { return d.Client.Hide(d.hiding()) }

func (d *Driver) hiding() *jail.Jail {
	return &jail.Jail{System: d.config.System(), Hidden: d.secrets()}
}

// secrets lists the paths that no task sees in any way.
func (d *Driver) secrets() []string {
	paths := strings.Fields(driverconfig.HostSecrets)
	for _, pattern := range hostSecretPatterns {
		found, _ := filepath.Glob(pattern)
		paths = append(paths, slices.DeleteFunc(found, func(path string) bool { return strings.HasSuffix(path, ".pub") })...)
	}
	for _, path := range *d.hidden.Load() {
		for _, suffix := range backupSuffixes {
			paths = append(paths, path+suffix)
		}
	}
	return paths
}

// hiddenFrom adds to secrets what a task sees only as a volume with that very path.
func (d *Driver) hiddenFrom(task *driver.Task) []string {
	withheld := slices.DeleteFunc(slices.Concat(strings.Fields(driverconfig.HostKeyStores), d.config.Withheld), func(path string) bool {
		return slices.ContainsFunc(task.Mounts, func(m driver.Mount) bool { return filepath.Clean(m.HostPath) == path })
	})
	return append(d.secrets(), withheld...)
}
