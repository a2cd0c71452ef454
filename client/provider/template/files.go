package template

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path"
	"strconv"
	"strings"

	"github.com/hashicorp/go-envparse"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/client/taskfile"
	"github.com/drover/drover/internal/textfile"
)

// files reads and writes the paths that a task's templates name.
type files struct {
	alloc provide.Alloc
	env   *taskenv.Env
	// unconfined allows reading an absolute path of the host that the task does not have.
	unconfined bool
	// overlaid holds the directories that the task sees through an overlay.
	overlaid []string
	// user is set for a task in a jail.
	user string
}

func (f files) within(name string, do func(root *os.Root, name string) error) error {
	name, err := f.env.AllocPath(name)
	if err != nil {
		return err
	}
	root, err := f.alloc.Dir().Open()
	if err != nil {
		return err
	}
	defer root.Close()
	return do(root, name)
}

func (f files) exists(name string) bool {
	return f.within(name, func(root *os.Root, name string) error {
		_, err := root.Stat(name)
		return err
	}) == nil
}

func (f files) read(name string) (content []byte, err error) {
	err = f.within(name, func(root *os.Root, name string) error {
		content, err = readRegular(root.OpenFile(name, allocdir.ReadFlags, 0))
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	host, _ := f.env.Expand(name) // within has expanded it before
	switch {
	case !path.IsAbs(host) || strings.HasPrefix(path.Clean(host), f.alloc.Dir().Path()+"/"):
		return nil, err
	case !f.unconfined:
		return nil, fmt.Errorf("%w (the host's files are out of reach unless the client sets template.disable_file_sandbox)", err)
	}
	return readRegular(os.OpenFile(host, allocdir.ReadFlags, 0))
}

func readRegular(file *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, errors.New("it is not a regular file"))
	}
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(content) > maxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	return content, err
}

// access is a file's mode and owner. An ID of -1 leaves the agent's.
type access struct {
	perms    string
	uid, gid int
}

func accessOf(spec *api.Template) access {
	id := func(given *int) int {
		if given == nil {
			return -1
		}
		return max(*given, -1)
	}
	return access{cmp.Or(*spec.Perms, "0644"), id(spec.Uid), id(spec.Gid)}
}

// write replaces a file so that the task sees it.
func (f files) write(name string, content []byte, a access) error {
	mode, err := strconv.ParseUint(a.perms, 8, 12)
	if err != nil {
		return fmt.Errorf("%q is not an octal mode", a.perms)
	}
	return f.within(name, func(root *os.Root, name string) error {
		owner := f.owner(root, name)
		if a.uid < 0 {
			a.uid = owner
		}
		if err := allocdir.MakeDirs(root, path.Dir(name), owner, -1); err != nil {
			return err
		}
		// Two tasks may render to one file in the shared directory.
		options := taskfile.Options{Writer: f.env.Vars["NOMAD_TASK_NAME"], Overlaid: f.isOverlaid(name)}
		return taskfile.Replace(f.alloc, root, name, options, func(file *os.File) error { return fill(file, content, a, fs.FileMode(mode).Perm()) })
	})
}

// fill gives a file its content, owner and mode, and syncs it.
func fill(file *os.File, content []byte, a access, mode fs.FileMode) error {
	if a.uid >= 0 || a.gid >= 0 {
		if err := file.Chown(a.uid, a.gid); err != nil {
			return err
		}
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Sync()
}

// writeToFile does what a call of that function asked for: its arguments are the
// path, user, group and mode, perhaps flags, and the content.
func (f files) writeToFile(args []string) (err error) {
	name, content, flags := args[0], []byte(args[len(args)-1]), flagsOf(args)
	a := access{perms: args[3]}
	if a.uid, err = numericID(args[1], user.Lookup, func(u *user.User) string { return u.Uid }); err != nil {
		return err
	}
	if a.gid, err = numericID(args[2], user.LookupGroup, func(g *user.Group) string { return g.Gid }); err != nil {
		return err
	}
	if strings.Contains(flags, "newline") {
		content = append(content, '\n')
	}
	if f.unconfined = false; strings.Contains(flags, "append") {
		before, err := f.read(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		content = append(before, content...)
	}
	return f.write(name, content, a)
}

func flagsOf(args []string) string { return strings.Join(args[4:len(args)-1], ",") }

func numericID[T any](name string, lookup func(string) (T, error), idOf func(T) string) (int, error) {
	if id, err := strconv.Atoi(cmp.Or(name, "-1")); err == nil {
		return id, nil
	}
	found, err := lookup(name)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(idOf(found))
}

func parseEnv(content []byte) (map[string]string, error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(textfile.DecodeUnchecked(content)))
	vars, err := envparse.Parse(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("its output is not a list of KEY=value lines: %w", err)
	}
	return vars, nil
}
