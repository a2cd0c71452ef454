// Package smallfile reads the text files that a job or an operator names for a
// container, such as a seccomp profile, with a limit on their size.
package smallfile

import (
	"errors"
	"io"

	"github.com/drover/drover/internal/textfile"
)

// Limit is the size of the largest file, in bytes.
const Limit = 1 << 20

// Read returns a file's text, without its byte order mark.
func Read(file io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(file, Limit+1))
	if len(text) > Limit {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return textfile.DecodeUnchecked(text), err
}
