package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/drover/drover/internal/atomicfile"
	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Identity returns the node's ID and secret, and makes those that are missing.
// A new node gets the proposed ID, if that is one.
func (s *Store) Identity(proposedID string) (node rpc.NodeCredentials, err error) {
	if node.NodeID, err = s.keepID("client-id", proposedID); err != nil {
		return node, err
	}
	node.Secret, err = s.keepID("secret-id", "")
	return node, err
}

func (s *Store) keepID(name, proposed string) (string, error) {
	path := filepath.Join(s.dir, name)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	// An operator may have written the file, with any editor.
	if id := strings.ToLower(strings.Trim(string(textfile.DecodeUnchecked(text)), " \t\r\n")); uuidPattern.MatchString(id) {
		return id, nil
	} else if id != "" {
		return "", fmt.Errorf("%s does not hold a UUID in UTF-8: correct it, or delete it to join as a new node", path)
	}
	if !uuidPattern.MatchString(proposed) {
		var raw [16]byte
		rand.Read(raw[:])
		proposed = model.FormatID(raw)
	}
	return proposed, atomicfile.Write(path, atomicfile.Options{Sync: s.durable}, atomicfile.Bytes([]byte(proposed), 0o600))
}
