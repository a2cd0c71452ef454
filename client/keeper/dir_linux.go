package keeper

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// prepareDir creates the state directory and returns its absolute path.
func prepareDir(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("no state directory given")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return "", &os.PathError{Op: "stat", Path: dir, Err: err}
	}
	// Whoever can write a record there chooses what the keeper kills.
	if int(stat.Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s belongs to uid %d, but the agent runs as uid %d", dir, stat.Uid, os.Geteuid())
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return "", err
	}
	return dir, os.MkdirAll(filepath.Join(dir, tasksDir), 0o700)
}

// withSocketAddr passes use an address for the socket that fits in a sockaddr_un
// however long dir is. It is valid only during the call.
func withSocketAddr[T any](dir string, use func(*net.UnixAddr) (T, error)) (T, error) {
	handle, err := os.Open(dir)
	if err != nil {
		var none T
		return none, err
	}
	defer handle.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", handle.Fd(), socketFile)})
}

// ownPeer returns the process at the other end, if our own user runs it.
func ownPeer(conn *net.UnixConn) (pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err = errors.Join(controlErr, err); err != nil {
		return 0, err
	}
	if int(peer.Uid) != os.Geteuid() {
		return 0, fmt.Errorf("the other end of the keeper's socket runs as uid %d", peer.Uid)
	}
	return int(peer.Pid), nil
}

var errLocked = errors.New("another keeper is running")

// lock makes this process the only keeper of dir until it exits. It takes a
// POSIX lock because the kernel names the holder of those.
func lock(dir string) error {
	path := filepath.Join(dir, lockFile)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err == nil {
		err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return errLocked
		}
	}
	if err != nil {
		return &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return nil
}

// lockHolder returns the PID of dir's keeper, or 0.
func lockHolder(dir string) int {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if err != nil {
		return 0
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(file.Fd(), unix.F_GETLK, &probe) != nil || probe.Type == unix.F_UNLCK {
		return 0
	}
	return max(int(probe.Pid), 0)
}

// holdOutput keeps every task's FIFOs open, and so their contents alive.
func holdOutput(dir string) (release func()) {
	var held []int
	entries, _ := os.ReadDir(filepath.Join(dir, tasksDir))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), recordSuffix) {
			continue
		}
		path := filepath.Join(dir, tasksDir, entry.Name())
		if fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			held = append(held, fd)
		}
	}
	return func() {
		for _, fd := range held {
			unix.Close(fd)
		}
	}
}

// selfExe still leads to our own code after the file was replaced or removed.
const selfExe = "/proc/self/exe"

func binaryID() string { return fileID(selfExe) }

func fileID(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}
