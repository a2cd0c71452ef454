//go:build !linux

package allocfs

import (
	"errors"
	"os"
)

func openRoot(string) (entry, error)        { return entry{}, errors.ErrUnsupported }
func (entry) child(string) (entry, error)   { return entry{}, errors.ErrUnsupported }
func (entry) target() (string, error)       { return "", errors.ErrUnsupported }
func (entry) open(string) (*os.File, error) { return nil, errors.ErrUnsupported }
