package cli

import (
	"fmt"
	"net/url"
	"path"
	"strings"
	"syscall"
)

// maxSocketPath is the longest path that Linux connects to.
const maxSocketPath = 107

// DialableAddress returns another address for a Unix socket whose path is too long, or
// has characters that the api module escapes. Both happen in a task's directory.
func DialableAddress(address string) string {
	socket, isSocket := strings.CutPrefix(address, "unix://")
	if !isSocket || len(socket) <= maxSocketPath && (&url.URL{Path: socket}).EscapedPath() == socket {
		return address
	}
	// The descriptor stays open as long as the process runs.
	dir, err := syscall.Open(path.Dir(socket), syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return address
	}
	return fmt.Sprintf("unix:///proc/self/fd/%d/%s", dir, path.Base(socket))
}
