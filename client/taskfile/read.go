package taskfile

import (
	"cmp"
	"io"
	"io/fs"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/provide"
)

const maxSmallBytes = 64 << 10

// ReadSmall reads the start of a regular file, such as a token, by its path in the allocation's directory.
func ReadSmall(alloc provide.Alloc, name string) ([]byte, error) {
	root, err := alloc.Dir().Open()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(name, allocdir.ReadFlags, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return io.ReadAll(io.LimitReader(file, maxSmallBytes))
}
