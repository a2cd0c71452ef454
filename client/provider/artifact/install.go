package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
)

// target is where a download goes: a path below a directory that it cannot leave.
type target struct {
	dir, path string
	owner     *owner
	anyLinks  bool
	// copied holds the first name of each file that has several, by its inode.
	copied map[uint64]string
}

type owner struct{ uid, gid int }

// isJailed is true of a task that has a user of the host's and none of the agent's rights.
func isJailed(task *api.Task) bool { return task.Driver == "exec" || task.Driver == "java" }

// ownerOf returns nil for a task that runs as the agent does, or as its image says.
func ownerOf(task *api.Task) (*owner, error) {
	name := task.User
	if name == "" && isJailed(task) {
		name = "nobody"
	}
	if name == "" {
		return nil, nil
	}
	uidText, gidText, _ := strings.Cut(name, ":")
	if found, err := user.Lookup(uidText); err == nil {
		uidText, gidText = found.Uid, cmp.Or(gidText, found.Gid)
	}
	if found, err := user.LookupGroup(gidText); err == nil {
		gidText = found.Gid
	}
	uid, uidErr := strconv.Atoi(uidText)
	gid, gidErr := strconv.Atoi(cmp.Or(gidText, uidText))
	if uidErr != nil || gidErr != nil {
		return nil, fmt.Errorf("chown: this node has no user %q", name)
	}
	return &owner{uid, gid}, nil
}

// install copies the download from the staging directory, replacing existing files.
func (t target) install(ctx context.Context, stage, subdir string) error {
	from, err := os.OpenRoot(stage)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer to.Close()

	top, err := findSubdir(from, subdir)
	if err != nil {
		return err
	}
	if _, err := from.Lstat(unpackedMark); err == nil && !t.anyLinks {
		if err := checkArchiveLinks(from, top); err != nil {
			return err
		}
	}
	parents := cmp.Or(t.owner, &owner{-1, -1})
	if err := allocdir.MakeDirs(to, path.Dir(t.path), parents.uid, parents.gid); err != nil {
		return err
	}
	t.copied = map[uint64]string{}
	var links []string
	var replacedLink bool
	err = fs.WalkDir(from.FS(), top, func(source string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		name := path.Join(".", t.path, strings.TrimPrefix(source, top))
		if entry.Type()&fs.ModeSymlink != 0 && !t.anyLinks {
			links = append(links, name)
		}
		if there, err := to.Lstat(name); err == nil && there.Mode()&fs.ModeSymlink != 0 && !entry.IsDir() {
			replacedLink = true
		}
		// Unlike Lstat, this follows a link that //PATH has picked.
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return t.copyEntry(from, source, info, to, name)
	})
	if replacedLink && !t.anyLinks {
		links = append(links, redirectableLinks(to)...)
	}
	return cmp.Or(removeEscapingLinks(to, links), err)
}

// redirectableLinks finds the links of earlier artifacts that may lead out once a link on their way is replaced.
func redirectableLinks(root *os.Root) (links []string) {
	// A directory that cannot be read is a task's, and so holds no artifact.
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink != 0 {
			if to, _ := root.Readlink(name); climbsAfterName(to) && !looksOutside(name, to) {
				links = append(links, name)
			}
		}
		return nil
	})
	return links
}

// checkArchiveLinks refuses a link that leaves the part of an archive that is to be installed, and so the destination.
func checkArchiveLinks(from *os.Root, top string) error {
	if info, err := from.Stat(top); err != nil || !info.IsDir() {
		return err
	}
	part, err := from.OpenRoot(top)
	if err != nil {
		return err
	}
	defer part.Close()
	return fs.WalkDir(part.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		to, err := part.Readlink(name)
		if err == nil && (looksOutside(name, to) || leavesRoot(part, name)) {
			err = permanentError{fmt.Errorf("its link %q leads to %q, out of the destination (client.artifact.disable_artifact_inspection allows that)", name, to)}
		}
		return err
	})
}

// looksOutside judges a link by its text, which also works for one that leads nowhere yet.
func looksOutside(link, to string) bool {
	return path.IsAbs(to) || !filepath.IsLocal(path.Join(path.Dir(link), to))
}

func leavesRoot(root *os.Root, name string) bool {
	_, err := root.Stat(name)
	// That a path leaves the root is the one error that does not come from the kernel.
	if !errors.As(err, new(syscall.Errno)) {
		return err != nil
	}
	// It leads nowhere yet, or through more links than a Root follows, which is fewer than the kernel
	// does. Its text is then all there is to go by.
	to, _ := root.Readlink(name)
	return climbsAfterName(to)
}

// climbsAfterName reports whether a link's text has a ".." after a name. If that name is a link, it can lead anywhere.
func climbsAfterName(to string) bool {
	parts := slices.DeleteFunc(strings.Split(to, "/"), func(part string) bool { return part == "" || part == "." })
	firstName := slices.IndexFunc(parts, func(part string) bool { return part != ".." })
	return firstName >= 0 && slices.Contains(parts[firstName:], "..")
}

// removeEscapingLinks removes links that look local, but leave the root through another link.
func removeEscapingLinks(root *os.Root, links []string) (refusal error) {
	for _, name := range links {
		if leavesRoot(root, name) {
			refusal = cmp.Or(refusal, escapeError(name), root.Remove(name))
		}
	}
	return refusal
}

func escapeError(link string) error {
	return permanentError{fmt.Errorf("its link %q leads out of the task's directory", link)}
}

func findSubdir(from *os.Root, subdir string) (string, error) {
	if subdir == "" {
		return staged, nil
	}
	matches, err := fs.Glob(from.FS(), path.Join(staged, path.Clean("/"+subdir)))
	if err == nil && len(matches) != 1 {
		err = fmt.Errorf("%d paths in it match %q, and exactly one must", len(matches), subdir)
	}
	if err != nil {
		return "", err
	}
	return matches[0], nil
}

func (t target) copyEntry(from *os.Root, source string, info fs.FileInfo, to *os.Root, name string) (err error) {
	switch {
	case info.IsDir():
		if there, err := to.Stat(name); err == nil && there.IsDir() {
			return nil
		}
		err = createDir(to, name, dirMode(info.Mode()))
	case info.Mode()&fs.ModeSymlink != 0:
		err = t.link(from, source, to, name)
	default:
		err = t.copyFile(from, source, info, to, name)
	}
	if err != nil || t.owner == nil {
		return err
	}
	return to.Lchown(name, t.owner.uid, t.owner.gid)
}

func (t target) link(from *os.Root, source string, to *os.Root, name string) error {
	destination, err := from.Readlink(source)
	if err != nil {
		return err
	}
	if !t.anyLinks && looksOutside(name, destination) {
		return escapeError(name)
	}
	if err := removeExisting(to, name); err != nil {
		return err
	}
	return to.Symlink(destination, name)
}

// copyFile keeps hard links, or an archive could take up many times its limit.
func (t target) copyFile(from *os.Root, source string, info fs.FileInfo, to *os.Root, name string) error {
	in, err := from.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := removeExisting(to, name); err != nil {
		return err
	}
	if stat := info.Sys().(*syscall.Stat_t); stat.Nlink > 1 {
		if first, found := t.copied[stat.Ino]; found {
			return to.Link(first, name)
		}
		t.copied[stat.Ino] = name
	}
	return createFile(to, name, in, info.Mode().Perm(), info.ModTime())
}

// dirMode lets the owner fill and remove a directory, and drops the set-ID bits.
func dirMode(mode fs.FileMode) fs.FileMode { return mode&(fs.ModePerm|fs.ModeSticky) | 0o700 }

// createDir gives it the mode whatever the agent's umask.
func createDir(root *os.Root, name string, mode fs.FileMode) error {
	if err := root.Mkdir(name, 0o700); err != nil {
		return err
	}
	// Root.Chmod could follow a link that a running task has put there meanwhile.
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(dir.Chmod(mode), dir.Close())
}

func createFile(root *os.Root, name string, content io.Reader, mode fs.FileMode, modified time.Time) error {
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Chmod(mode), out.Close(), root.Chtimes(name, modified, modified))
}

// removeExisting removes a file or link, so that nothing is written through one that a task left.
func removeExisting(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return permanentError{fmt.Errorf("%q is a directory, and the artifact has a file of that name", name)}
	}
	return root.Remove(name)
}
