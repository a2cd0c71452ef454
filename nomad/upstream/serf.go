package upstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Gossip is what a server keeps of its gossip for its next start.
type Gossip struct {
	// Members has the address of each server that was alive, itself too, by NODE.REGION.
	// After a graceful leave it has those that were alive until then.
	Members map[string]string
	// Left says that the server left gracefully, after which upstream joins nobody unless rejoin_after_leave is set.
	Left bool
	// Keys encrypt gossip, and the first is in use. They win over server.encrypt.
	Keys [][]byte
}

// ReadGossip reads serf's files in a server's directory. Any of them may be missing.
func ReadGossip(serverDir string) (Gossip, error) {
	members, err := os.ReadFile(filepath.Join(serverDir, "serf", "snapshot"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Gossip{}, err
	}
	gossip := parseMembers(string(members))
	path := filepath.Join(serverDir, "serf.keyring")
	keys, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return gossip, nil
	} else if err == nil && json.Unmarshal(keys, &gossip.Keys) != nil {
		// The decoder's errors would quote the file.
		err = fmt.Errorf("%s is not a list of gossip keys", path)
	}
	return gossip, err
}

// parseMembers reads a journal of lines. The others are clocks, or were cut short by a crash.
func parseMembers(journal string) Gossip {
	gossip := Gossip{Members: map[string]string{}}
	for line := range strings.Lines(journal) {
		line, whole := strings.CutSuffix(line, "\n")
		word, rest, _ := strings.Cut(line, ": ")
		switch space := strings.LastIndex(rest, " "); {
		case !whole:
		case word == "alive" && space > 0:
			gossip.Members[rest[:space]], gossip.Left = rest[space+1:], false
		case word == "not-alive":
			delete(gossip.Members, rest)
		case word == "leave":
			gossip.Left = true
		}
	}
	return gossip
}
