package logfile

import (
	"os"
	"path/filepath"
)

// Position is a place in a series of log files.
type Position struct{ Index, Offset int64 }

// Position returns where the next Write of an open Writer begins, unless that rotates.
func (w *Writer) Position() Position { return Position{w.index, w.size} }

// WrittenSince counts the bytes that follow a position, in an open Writer. It
// cannot tell once a file that held some of them is gone.
func (w *Writer) WrittenSince(from Position) (n int64, known bool) {
	for index := from.Index; index <= w.index; index++ {
		info, err := os.Lstat(filepath.Join(w.Dir, w.fileName(index)))
		if err != nil {
			return 0, false
		}
		n += info.Size()
	}
	return n - from.Offset, n >= from.Offset && from.Index <= w.index
}
