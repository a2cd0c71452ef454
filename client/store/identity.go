package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/drover/drover/model"
)

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Identity returns the node's ID and secret, and makes those that are missing.
// A new node gets the proposed ID, if that is one.
func (s *Store) Identity(proposedID string) (node model.NodeCredentials, err error) {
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
	if id := strings.ToLower(strings.Trim(string(text), "\ufeff \t\r\n")); uuidPattern.MatchString(id) {
		return id, nil
	} else if id != "" {
		return "", fmt.Errorf("%s does not hold a UUID in UTF-8: correct it, or delete it to join as a new node", path)
	}
	if !uuidPattern.MatchString(proposed) {
		var raw [16]byte
		rand.Read(raw[:])
		proposed = model.FormatID(raw)
	}
	return proposed, s.replaceFile(path, proposed)
}

func (s *Store) replaceFile(path, text string) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(text); err == nil && s.durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(file.Name(), path), s.syncDir())
}

func (s *Store) syncDir() error {
	if !s.durable || runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
