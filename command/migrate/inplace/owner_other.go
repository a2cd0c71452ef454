//go:build !unix

package inplace

import (
	"errors"
	"os"
)

func ownLike(*os.File, string) error { return errors.New("an agent of Drover needs Linux") }
