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

const clusterFile = "cluster-id"

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Identity returns the node's ID and secret, and makes those that are missing.
// A new node gets the proposed ID, if that is one.
func (s *Store) Identity(proposedID string) (node rpc.NodeCredentials, err error) {
	if node.NodeID, err = s.keepID("client-id", proposedID); err != nil {
		return node, err
	}
	// The servers refuse a known node with a new secret, so the database has a copy.
	records, err := s.Read(Node)
	if err != nil {
		return node, err
	}
	key := "secret/" + node.NodeID
	if node.Secret, err = s.keepID("secret-id", string(records[key])); err != nil || node.Secret == string(records[key]) {
		return node, err
	}
	return node, s.Write(Change{Node, key, []byte(node.Secret)})
}

// ClusterFile is the path of the file that names the node's cluster. An operator may delete it at any time.
func (s *Store) ClusterFile() string { return filepath.Join(s.dir, clusterFile) }

// ClusterID returns the cluster that the node last got assignments from, or "" if that is not known.
func (s *Store) ClusterID() string {
	text, _ := os.ReadFile(s.ClusterFile()) // without the file, the node joins any cluster
	return strings.TrimSpace(string(text))
}

// SetClusterID writes only a change.
func (s *Store) SetClusterID(id string) error {
	if id == "" || id == s.ClusterID() {
		return nil
	}
	return atomicfile.Write(s.ClusterFile(), atomicfile.Options{Sync: s.durable}, atomicfile.Bytes([]byte(id), 0o600))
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
