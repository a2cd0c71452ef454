package keeper

import "encoding/gob"

// Lock takes the keeper's lock for this process.
func Lock(dir string) error {
	if _, err := prepareDir(dir); err != nil {
		return err
	}
	return lock(dir)
}

// Retire treats the keeper of dir as one of an earlier release.
func Retire(dir string) error { return findKeeper(lockHolder(dir)).retire(dir) }

// PlayOtherProtocol makes this process a keeper from another release.
func PlayOtherProtocol(dir string) error {
	if err := Lock(dir); err != nil {
		return err
	}
	listener, err := listen(dir)
	if err != nil {
		return err
	}
	go func() {
		conn, err := listener.Accept()
		var hello request
		if err == nil && gob.NewDecoder(conn).Decode(&hello) == nil {
			_ = gob.NewEncoder(conn).Encode(response{Seq: hello.Seq, Protocol: protocol + 1})
		}
	}()
	return nil
}
