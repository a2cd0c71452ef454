package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/drover/drover/internal/atomicfile"
)

// AdoptionFile holds an Adoption. It is apart from the database, whose loss must not make a client adopt twice.
const AdoptionFile = "drover-adoption.json"

// Adoption says which state of upstream's client a directory has adopted. It is a disk format.
type Adoption struct {
	// Digest is that of upstream's database.
	Digest     string
	TakeoverID string
	Complete   bool
}

// InheritedKey is in the Node table once the store has a record of each allocation of upstream's. It holds the Digest.
const InheritedKey = "inherited"

// HasInherited reports whether the store in dir, if there is one, was begun from that database of upstream's.
func HasInherited(dir, digest string) (bool, error) {
	if _, err := os.Lstat(filepath.Join(dir, fileName)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	s, err := Open(dir, true)
	if err != nil {
		return false, err
	}
	records, err := s.Read(Node)
	return string(records[InheritedKey]) == digest, errors.Join(err, s.Close())
}

// LoadAdoption returns the zero value if none has begun.
func LoadAdoption(dir string) (adoption Adoption, _ error) {
	path := filepath.Join(dir, AdoptionFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return adoption, nil
	} else if err == nil {
		err = json.Unmarshal(text, &adoption)
	}
	if err != nil {
		return adoption, fmt.Errorf("reading %s: %w", path, err)
	}
	return adoption, nil
}

// Save returns once it is on disk.
func (a Adoption) Save(dir string) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, AdoptionFile), atomicfile.Options{Sync: true}, atomicfile.Bytes(text, 0o600))
}

// SetAside moves the store's files, and the named others, to a new folder in dir. It returns that folder, or "" if there were none.
func SetAside(dir string, others ...string) (aside string, err error) {
	for _, name := range append(others, clusterFile, fileName) {
		if _, err := os.Lstat(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if aside == "" {
			if aside, err = os.MkdirTemp(dir, "drover-outdated-"); err != nil {
				return "", err
			}
		}
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(aside, name)); err != nil {
			return "", err
		}
	}
	return aside, nil
}
