package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/upstream"
)

// checkDirs refuses upstream's data if no role of this agent would take it over, before any part of the agent writes beside it.
func checkDirs(c *config.Config) (err error) {
	switch clientFile := filepath.Join(c.DataDir, "client", upstream.ClientFile); {
	case c.DataDir == "":
	case !c.Server.Enabled:
		err = consensus.CheckDir(filepath.Join(c.DataDir, "server"))
	case !c.Client.Enabled && !exists(c.Server.DataDir) && exists(clientFile):
		err = fmt.Errorf("%s holds upstream Nomad's client state, and this agent is no client", clientFile)
	}
	if err != nil {
		return fmt.Errorf("%w\nTo move a cluster to Drover, use \"nomad migrate\"; docs/guides/migrating.md has the steps", err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// makeSharedDirs makes the folders that tasks of any user must pass through. Left
// to MkdirAll for a private folder inside them, they would get its mode.
func makeSharedDirs(c *config.Config) error {
	if c.DataDir != "" {
		if err := os.MkdirAll(c.DataDir, 0o755); err != nil {
			return fmt.Errorf("making data_dir: %w", err)
		}
	}
	// A server may yet refuse upstream's directory, which must then be as it was.
	if c.Client.Enabled && c.Client.AllocDir != "" && !upstream.IsServerDir(c.Server.DataDir) {
		if err := allocdir.MakeParent(c.Client.AllocDir); err != nil {
			return fmt.Errorf("making the allocation directory: %w", err)
		}
	}
	return nil
}

// checkUnused fails if another agent has the state directory open. It must come
// before the drivers connect to that agent's keeper, which they might replace or stop.
func checkUnused(settings client.Config) error {
	state, err := store.Open(settings.StateDir, !settings.Dev)
	if err != nil {
		return err
	}
	return state.Close()
}

// makeDevDirs gives a dev agent folders that go away with it.
func (a *agent) makeDevDirs(settings *client.Config) error {
	if settings.StateDir != "" && settings.AllocDir != "" {
		return nil
	}
	dir, err := os.MkdirTemp("", "nomad-dev-")
	if err != nil {
		return err
	}
	a.closers = append(a.closers, allocdir.Dir(dir).Remove)
	settings.StateDir = cmp.Or(settings.StateDir, filepath.Join(dir, "client"))
	settings.AllocDir = cmp.Or(settings.AllocDir, filepath.Join(dir, "alloc"))
	// Tasks of other users must be able to reach their directories.
	return os.Chmod(dir, 0o711)
}
