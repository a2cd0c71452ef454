// Package secrets keeps each task's secrets/ and private/ off the disk.
package secrets

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// ID is the provider's ID.
const ID = "secrets"

// Provider mounts a tmpfs before each start, and again after a reboot. It has no Acquire or Release,
// which would each cost a write to disk: the mounts are removed with the directory.
func Provider(logger hclog.Logger) *provide.Provider {
	warn := sync.OnceFunc(func() {
		logger.Warn("this agent may not mount a tmpfs, so the secrets of tasks are kept on disk")
	})
	mount := func(alloc provide.Alloc, task string) error {
		var megabytes int
		if size := alloc.Look().Task(task).Resources.SecretsMB; size != nil {
			megabytes = *size
		}
		err := alloc.Dir().MountSecrets(task, megabytes)
		if errors.Is(err, fs.ErrPermission) {
			warn()
			return nil
		}
		return err
	}
	return &provide.Provider{ID: ID, Title: "the secrets directory", For: func(alloc provide.Alloc) *provide.Provision {
		// After a reboot, tokens and templates are kept current before their task starts again.
		for name, task := range alloc.Look().Tasks {
			if task.Attempt > 0 && task.Phase != lifecycle.Dead && isEmpty(alloc.Dir().Path(name, allocdir.Secrets)) {
				_ = mount(alloc, name) // Prepare reports a failure
			}
		}
		return &provide.Provision{Prepare: func(_ context.Context, task string) error { return mount(alloc, task) }}
	}}
}

// isEmpty keeps a mount from hiding the secrets of a task that an agent without the right to mount has started.
func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}
