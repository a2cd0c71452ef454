package httpapi

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"syscall"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/allocfs"
)

var readFS = scopeNamespace.allows(capReadFS)

var _ = addRoutes([]route{
	{get, "client/fs/ls/:id?path", allocNode, readFS, inAllocDir("/", listFiles)},
	{get, "client/fs/stat/:id?path", allocNode, readFS, inAllocDir("", statFile)},
	{get, "client/fs/cat/:id?path", allocNode, readFS, inAllocDir("", readFile)},
	{get, "client/fs/readat/:id?path&offset&limit", allocNode, readFS, inAllocDir("", readFile)},
	{get, "client/fs/stream/:id?path&offset&origin&follow&plain", allocNode, readFS, inAllocDir("", streamFile)},
})

// inAllocDir wraps a handler for the file that ?path names.
func inAllocDir(defaultPath string, handle func(r *request, dir allocdir.Dir, path string) (any, error)) handler {
	return func(r *request) (any, error) {
		path := cmp.Or(r.param("path"), defaultPath)
		if path == "" {
			return nil, badRequest("must provide a file name")
		}
		dir, err := r.Client.AllocDir(r.id())
		if err != nil {
			return nil, blameCaller(err)
		}
		value, err := handle(r, dir, path)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			// Unlike an unknown allocation, this is no reason to ask another agent.
			return nil, &statusError{err, http.StatusNotFound}
		case errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENAMETOOLONG):
			return nil, &statusError{err, http.StatusBadRequest}
		}
		return value, blameCaller(err)
	}
}

func listFiles(_ *request, dir allocdir.Dir, path string) (any, error) {
	return allocfs.List(dir, path)
}

func statFile(_ *request, dir allocdir.Dir, path string) (any, error) { return allocfs.Stat(dir, path) }

// readFile calls everything plain text, so that no browser runs what a task wrote.
func readFile(r *request, dir allocdir.Dir, path string) (any, error) {
	limit, err := strconv.ParseInt(cmp.Or(r.param("limit"), "0"), 10, 64)
	if err != nil {
		return nil, badRequest("Invalid limit %q: expected a number", r.param("limit"))
	}
	file, info, err := allocfs.Open(dir, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offset := min(int64(r.number("offset")), info.Size())
	if rest := info.Size() - offset; limit <= 0 || limit > rest {
		limit = rest
	}
	r.startStream("text/plain; charset=utf-8")
	_, err = io.Copy(r.w, io.NewSectionReader(file, offset, limit))
	return nil, err
}

func streamFile(r *request, dir allocdir.Dir, path string) (any, error) {
	origin := cmp.Or(r.param("origin"), api.OriginStart)
	if origin != api.OriginStart && origin != api.OriginEnd {
		return nil, badRequest("origin must be start or end")
	}
	wanted := allocfs.StreamRequest{
		Path: path, Offset: int64(r.number("offset")), FromEnd: origin == api.OriginEnd,
		Follow: r.flag("follow") || !r.query.Has("follow"),
	}
	stream := r.startFrames(r.flag("plain"))
	defer stream.stop()
	return nil, allocfs.Stream(r.ctx(), dir, wanted, stream.send)
}
