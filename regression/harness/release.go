package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	// releaseCommit is Drover 0.1.0, from which every later build must be able to upgrade.
	releaseCommit = "a10f750"
	// ReleaseEnv names a binary of that release. When it is unset, MainWithRelease builds one.
	ReleaseEnv = "DROVER_PREVIOUS"
	// noReleaseEnv tells the sandbox why there is none.
	noReleaseEnv = "DROVER_HARNESS_NO_RELEASE"
)

// MainWithRelease is Main for tests that call Release. The build comes before
// the sandbox, since it may need modules that this tree no longer does.
func MainWithRelease(m *testing.M) {
	runMain(m, func(root string) error { return errors.Join(chooseBinary(root), chooseRelease(root)) })
}

// Release returns the path of the first release's binary, for Agent.Binary.
func Release(t T) string {
	t.Helper()
	path := os.Getenv(ReleaseEnv)
	if path == "" {
		unavailable(t, cmp.Or(os.Getenv(noReleaseEnv), "TestMain does not call harness.MainWithRelease"))
	}
	return path
}

func chooseRelease(root string) error {
	if os.Getenv(ReleaseEnv) != "" {
		return nil
	}
	binary := filepath.Join(root, "nomad-"+releaseCommit)
	if err := buildRelease(binary); err != nil {
		return os.Setenv(noReleaseEnv, fmt.Sprintf("the test needs commit %s from git's history: %v", releaseCommit, err))
	}
	return os.Setenv(ReleaseEnv, binary)
}

// buildRelease keeps the release's source at one path, so that Go's build cache serves later runs.
func buildRelease(output string) error {
	repo, err := RepoRoot()
	if err != nil {
		return err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	source := filepath.Join(cache, "drover", releaseCommit)
	if _, err := os.Stat(source); err != nil {
		if err := exportCommit(repo, releaseCommit, source); err != nil {
			return err
		}
	}
	return buildTree(source, output, "-buildvcs=false")
}

// exportCommit leaves either all of a commit's files in dir, or no dir.
func exportCommit(repo, commit, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "export")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	files := filepath.Join(scratch, "files")
	for _, args := range [][]string{{"read-tree", commit}, {"checkout-index", "--all", "--prefix=" + files + "/"}} {
		git := exec.Command("git", args...)
		git.Dir, git.Env = repo, append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))
		if out, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w: %s", args[0], err, out)
		}
	}
	if err := os.Rename(files, dir); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
