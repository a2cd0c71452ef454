// Package secrets keeps each task's secrets/ and private/ off the disk.
package secrets

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/provide"
)

// ID is the provider's ID.
const ID = "secrets"

// Provider mounts a tmpfs before each start, which also covers a reboot. It has no Acquire or Release,
// which would each cost a write to disk: the mounts are removed with the directory.
func Provider(logger hclog.Logger) *provide.Provider {
	warn := sync.OnceFunc(func() {
		logger.Warn("this agent may not mount a tmpfs, so the secrets of tasks are kept on disk")
	})
	return &provide.Provider{ID: ID, Title: "the secrets directory", For: func(alloc provide.Alloc) *provide.Provision {
		return &provide.Provision{Prepare: func(_ context.Context, task string) error {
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
		}}
	}}
}
