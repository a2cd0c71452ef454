// Package artifact downloads a task's artifacts before its first start.
//
// A download runs in a process of its own, with a bare environment, into a
// directory that no task can reach. Only then is it copied to its destination.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskenv"
)

// ID is the provider's ID.
const ID = "artifacts"

// Config is the client's artifact block. A zero limit is none.
type Config struct {
	Limits
	// AllowOutsideLinks lets a repository or an archive hold links that lead out.
	AllowOutsideLinks bool
	// Environment names variables of the agent that a download inherits.
	Environment []string
}

// Limits bound one download.
type Limits struct {
	HTTPTimeout, GitTimeout, HgTimeout time.Duration
	HTTPBytes, UnpackedBytes           int64
	UnpackedFiles                      int
}

// Provider returns the provider of artifacts.
func Provider(config Config) *provide.Provider {
	return &provide.Provider{ID: ID, Title: "its artifacts", Adopt: adopt, For: func(alloc provide.Alloc) *provide.Provision {
		if !slices.ContainsFunc(alloc.Look().Alloc.TaskGroup().Tasks, func(t *api.Task) bool { return len(t.Artifacts) > 0 }) {
			return nil
		}
		return &provide.Provision{Prepare: func(ctx context.Context, task string) error {
			return config.prepare(ctx, alloc, alloc.Look().Task(task))
		}}
	}}
}

// keptMark is in memory like a task's secrets/, and so says whether the artifacts there have outlived a reboot.
const keptMark = "private/artifacts"

// doneKey names the record of how many of a task's artifacts it has.
func doneKey(task string) string { return "artifacts/" + task }

// adopt keeps a task's next start from fetching again what upstream fetched.
func adopt(alloc provide.Alloc, from *handover.Alloc) error {
	for name, task := range from.Tasks {
		count := len(from.Assigned.TaskSpec(name).Artifacts)
		if count == 0 || !task.HasArtifacts || from.Ended() {
			continue
		}
		if err := alloc.Save(doneKey(name), count); err != nil {
			return err
		}
		// After a reboot it is empty.
		if secrets, _ := os.ReadDir(alloc.Dir().Path(name, allocdir.Secrets)); len(secrets) > 0 {
			// Without the mark, only those in secrets/ are fetched again.
			_ = alloc.Dir().Replace(name, keptMark, nil, 0o600)
		}
	}
	return nil
}

// prepare goes in the job's order, so that a later artifact can lie over an
// earlier one, and skips those that the task still has from an earlier start.
func (c Config) prepare(ctx context.Context, alloc provide.Alloc, task *api.Task) error {
	key, done := doneKey(task.Name), 0
	if _, err := alloc.Load(key, &done); err != nil || len(task.Artifacts) == 0 {
		return err
	}
	env, err := alloc.Env(task.Name)
	if err != nil {
		return err
	}
	inMemory := func(spec *api.TaskArtifact) bool {
		destination, _ := env.AllocPath(*spec.RelativeDest) // get reports an error
		return strings.HasPrefix(destination+"/", task.Name+"/"+allocdir.Secrets+"/")
	}
	_, err = os.Lstat(alloc.Dir().Path(task.Name, keptMark))
	lost := err != nil && slices.ContainsFunc(task.Artifacts, inMemory)
	if done >= len(task.Artifacts) && !lost {
		return nil
	}
	alloc.Note(task.Name, api.TaskDownloadingArtifacts, "Client is downloading artifacts")
	for i, spec := range task.Artifacts {
		if i < done && (!lost || !inMemory(spec)) {
			continue
		}
		name := strconv.Quote(shownSource(*spec.GetterSource))
		alloc.WaitFor(task.Name, fmt.Sprintf("artifact %s of task %q to download", name, task.Name))
		if err := c.get(ctx, alloc.Dir(), env, task, spec); err != nil {
			return &lifecycle.Failure{
				Event: api.TaskArtifactDownloadFailed, Message: fmt.Sprintf("failed to download artifact %s: %v", name, err),
				Fatal: errors.As(err, new(permanentError)),
			}
		}
		if err := alloc.Save(key, max(done, i+1)); err != nil {
			return err
		}
	}
	if lost {
		return alloc.Dir().Replace(task.Name, keptMark, nil, 0o600)
	}
	return nil
}

// permanentError is an error in the job, which no retry can fix.
type permanentError struct{ error }

func (c Config) get(ctx context.Context, dir allocdir.Dir, env *taskenv.Env, task *api.Task, spec *api.TaskArtifact) error {
	destination, err := env.AllocPath(*spec.RelativeDest)
	if err != nil {
		return permanentError{fmt.Errorf("destination %w", err)}
	}
	top, rest, _ := strings.Cut(destination, "/")
	if top != task.Name && top != allocdir.Shared {
		return permanentError{fmt.Errorf("destination %q is in neither the task's directory nor the shared one", *spec.RelativeDest)}
	}
	request, err := newRequest(env, spec, c.Limits)
	if err != nil {
		return permanentError{err}
	}
	target := target{dir: dir.Path(top), path: rest, anyLinks: c.AllowOutsideLinks}
	if spec.Chown {
		if target.owner, err = ownerOf(task); err != nil {
			return permanentError{err}
		}
	} else if isJailed(task) && os.Geteuid() == 0 {
		// The driver deals with a user that is not found here.
		target.owner, _ = ownerOf(task)
	}

	// A task's name has no backslash, so this is no task's directory.
	scratchDir := dir.Path(`artifact\` + task.Name)
	defer os.RemoveAll(scratchDir)
	// Under this name `alloc fs` shows neither an sshkey nor what is bound for secrets/.
	request.Stage = filepath.Join(scratchDir, allocdir.Secrets)
	if err := errors.Join(os.RemoveAll(scratchDir), os.MkdirAll(request.Stage, 0o700)); err != nil {
		return err
	}
	if err := request.run(ctx, c.Environment); err != nil {
		return err
	}
	return target.install(ctx, request.Stage, request.subdir)
}
