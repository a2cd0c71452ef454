package artifact

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-getter/v2"
)

// expandShorthand turns HOST/OWNER/NAME/PATH, for the hosts that need no scheme, into a git URL with //PATH.
func expandShorthand(source string) string {
	address, query, hasQuery := strings.Cut(strings.TrimPrefix(source, "git::"), "?")
	parts := strings.SplitN(address, "/", 4)
	if len(parts) < 3 || !slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org"}, parts[0]) {
		return source
	}
	source = "git::https://" + strings.TrimSuffix(strings.Join(parts[:3], "/"), ".git") + ".git"
	if len(parts) == 4 {
		source += "//" + strings.TrimPrefix(parts[3], "/")
	}
	if hasQuery {
		source += "?" + query
	}
	return source
}

// gitGetter leaves only the recognizing of sources to go-getter, whose shallow clones hold nothing but the default branch.
type gitGetter struct{ getter.GitGetter }

func (g *gitGetter) Get(ctx context.Context, request *getter.Request) error {
	return g.clone(ctx, *request.URL(), request.Dst)
}

// GetFile takes the last part of the URL's path for a file at the top of the repository.
func (g *gitGetter) GetFile(ctx context.Context, request *getter.Request) error {
	dir, err := os.MkdirTemp("", "git")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	remote := *request.URL()
	name := path.Base(remote.Path)
	remote.Path = path.Dir(remote.Path)
	if err := g.clone(ctx, remote, dir); err != nil {
		return err
	}
	file := filepath.Join(dir, name)
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("the repository has no plain file %q", name)
	}
	return os.Rename(file, request.Dst)
}

func (g *gitGetter) clone(ctx context.Context, remote url.URL, dir string) error {
	if g.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, g.Timeout)
		defer cancel()
	}
	query := remote.Query()
	ref, key := query.Get("ref"), query.Get("sshkey")
	depth, _ := strconv.Atoi(query.Get("depth")) // anything but a number means the whole history
	for _, option := range []string{"ref", "sshkey", "depth"} {
		query.Del(option)
	}
	remote.RawQuery = query.Encode()

	// cloneShallow reads one of git's messages, which must not be translated.
	r := repository{dir: dir, remote: remote.String(), env: append(os.Environ(), "LC_ALL=C")}
	if key != "" {
		file, err := writeKey(key)
		if err != nil {
			return fmt.Errorf("sshkey: %w", err)
		}
		defer os.Remove(file)
		// A shell reads this command, and the file's path has the task's name in it.
		r.env = append(r.env, "ARTIFACT_KEY="+file, "GIT_SSH_COMMAND="+cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh")+` -i "$ARTIFACT_KEY"`)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	submodules := []string{"submodule", "update", "--init", "--recursive"}
	var err error
	if depth > 0 {
		limit := "--depth=" + strconv.Itoa(depth)
		submodules, err = append(submodules, limit), r.cloneShallow(ctx, ref, limit)
	} else {
		err = r.cloneWhole(ctx, ref)
	}
	if err != nil {
		return err
	}
	return r.git(ctx, submodules...)
}

func writeKey(encoded string) (string, error) {
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "key")
	if err != nil {
		return "", err
	}
	_, err = file.Write(key)
	return file.Name(), errors.Join(err, file.Close())
}

// repository is a clone in the making. Its directory starts out empty.
type repository struct {
	dir, remote string
	env         []string
}

func (r repository) cloneWhole(ctx context.Context, ref string) error {
	if err := r.git(ctx, "clone", "--quiet", "--", r.remote, "."); err != nil || ref == "" {
		return err
	}
	if r.git(ctx, "checkout", "--quiet", ref, "--") == nil {
		return nil
	}
	// A clone lacks what is on no branch or tag, such as a pull request.
	return r.fetch(ctx, ref)
}

func (r repository) cloneShallow(ctx context.Context, ref, limit string) error {
	if ref == "" {
		return r.git(ctx, "clone", "--quiet", limit, "--", r.remote, ".")
	}
	err := r.git(ctx, "clone", "--quiet", limit, "--branch", ref, "--", r.remote, ".")
	if err == nil || !strings.Contains(err.Error(), "not found in upstream") {
		return err
	}
	// It is neither a branch nor a tag.
	if r.git(ctx, "init", "--quiet") == nil && r.git(ctx, "remote", "add", "--", "origin", r.remote) == nil && r.fetch(ctx, ref, limit) == nil {
		return nil
	}
	// No server knows a commit by a short ID, and some give out none by its full ID.
	if err := errors.Join(os.RemoveAll(r.dir), os.Mkdir(r.dir, 0o755)); err != nil {
		return err
	}
	return r.cloneWhole(ctx, ref)
}

// fetch asks the server for exactly this ref, and checks it out.
func (r repository) fetch(ctx context.Context, ref string, flags ...string) error {
	if err := r.git(ctx, slices.Concat([]string{"fetch", "--quiet"}, flags, []string{"--", "origin", ref})...); err != nil {
		return err
	}
	return r.git(ctx, "checkout", "--quiet", "FETCH_HEAD", "--")
}

func (r repository) git(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.dir, r.env, time.Second
	output, err := cmd.CombinedOutput()
	// A helper of git's, such as a shared ssh connection, may outlive it and hold the output open.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return fmt.Errorf("git %s: %w: %s", args[0], cmp.Or(ctx.Err(), err), output)
}
