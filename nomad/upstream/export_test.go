package upstream

import (
	"bytes"
	"io/fs"
)

// Replayer returns a function that applies stored entries to a backup, without any files.
func Replayer(packed []byte, keystore fs.FS) (func(key, stored []byte) *Stopped, error) {
	from, err := readArchive(bytes.NewReader(packed))
	return func(key, stored []byte) *Stopped {
		server := new(Stopped)
		if e, _ := decodeEntry(key, stored); e != nil {
			server.replay(from, []*entry{e}, 0, keystore)
		}
		return server
	}, err
}
