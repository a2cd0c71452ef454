//go:build !linux

package allocfs

import (
	"errors"
	"os"
)

func holdRoot(string) (entry, error)        { return entry{}, errors.ErrUnsupported }
func (entry) hold(string) (entry, error)    { return entry{}, errors.ErrUnsupported }
func (entry) target() (string, error)       { return "", errors.ErrUnsupported }
func (entry) open(string) (*os.File, error) { return nil, errors.ErrUnsupported }
