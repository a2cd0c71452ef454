package tasks

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"syscall"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/allocfs"
)

var readFS = httpapi.ScopeNamespace.Allows(perm.CapReadFS)

// inAllocDir wraps a handler for the file that ?path names.
func (d Deps) inAllocDir(defaultPath string, handle func(r *httpapi.Request, dir allocdir.Dir, path string) (any, error)) httpapi.HandlerFunc {
	return func(r *httpapi.Request) (any, error) {
		path := cmp.Or(r.Param("path"), defaultPath)
		if path == "" {
			return nil, httpapi.BadRequest("must provide a file name")
		}
		dir, err := d.Client.AllocDir(r.ID())
		if err != nil {
			return nil, httpapi.AsClientError(err)
		}
		value, err := handle(r, dir, path)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			// This must not be a model.NotFound, which would have the request forwarded to another agent.
			return nil, httpapi.StatusError(http.StatusNotFound, err)
		case errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENAMETOOLONG):
			return nil, httpapi.StatusError(http.StatusBadRequest, err)
		}
		return value, httpapi.AsClientError(err)
	}
}

func listFiles(_ *httpapi.Request, dir allocdir.Dir, path string) (any, error) {
	return allocfs.List(dir, path)
}

func statFile(_ *httpapi.Request, dir allocdir.Dir, path string) (any, error) {
	return allocfs.Stat(dir, path)
}

// readFile serves every file as plain text, so that no browser runs what a task wrote.
func readFile(r *httpapi.Request, dir allocdir.Dir, path string) (any, error) {
	limit, err := strconv.ParseInt(cmp.Or(r.Param("limit"), "0"), 10, 64)
	if err != nil {
		return nil, httpapi.BadRequest("Invalid limit %q: expected a number", r.Param("limit"))
	}
	file, info, err := allocfs.Open(dir, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offset := min(int64(r.Number("offset")), info.Size())
	if rest := info.Size() - offset; limit <= 0 || limit > rest {
		limit = rest
	}
	r.StartStream("text/plain; charset=utf-8")
	_, err = io.Copy(r.Writer, io.NewSectionReader(file, offset, limit))
	return nil, err
}

func streamFile(r *httpapi.Request, dir allocdir.Dir, path string) (any, error) {
	origin := cmp.Or(r.Param("origin"), api.OriginStart)
	if origin != api.OriginStart && origin != api.OriginEnd {
		return nil, httpapi.BadRequest("origin must be start or end")
	}
	wanted := allocfs.StreamRequest{
		Path: path, Offset: int64(r.Number("offset")), FromEnd: origin == api.OriginEnd,
		Follow: r.Flag("follow") || !r.Query.Has("follow"),
	}
	stream := httpapi.StartFrames(r, r.Flag("plain"))
	defer stream.Stop()
	return nil, allocfs.Stream(r.Context(), dir, wanted, stream.Send)
}
