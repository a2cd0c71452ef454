package console

import (
	"errors"
	"io"
)

var errEscaped = errors.New("the user left by the escape sequence")

// escapeReader passes keys on until a line starts with its character and a dot.
type escapeReader struct {
	keys   io.Reader
	escape byte

	lineStart, escaping bool
	ready               []byte
	err                 error
}

func newEscapeReader(keys io.Reader, escape byte) *escapeReader {
	return &escapeReader{keys: keys, escape: escape, lineStart: true}
}

func (r *escapeReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.keys.Read(p)
		r.scan(p[:n])
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *escapeReader) scan(keys []byte) {
	for _, key := range keys {
		held := r.escaping
		r.escaping = r.lineStart && key == r.escape
		r.lineStart = key == '\r' || key == '\n'
		switch {
		case held && key == '.':
			r.err = errEscaped
			return
		case held && key != r.escape:
			r.ready = append(r.ready, r.escape, key)
		case !r.escaping:
			r.ready = append(r.ready, key)
		}
	}
}
