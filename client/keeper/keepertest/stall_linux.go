package keepertest

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver/drivertest"
)

// Lease makes whoever opens a file wait, for 45 s by the kernel's default.
type Lease struct {
	t    testing.TB
	file *os.File
}

// NewLease writes an executable file and takes a lease on it.
func NewLease(t testing.TB, path, text string) *Lease {
	must.NoError(t, os.WriteFile(path, []byte(text), 0o755))
	file, err := os.Open(path)
	must.NoError(t, err)
	l := &Lease{t, file}
	t.Cleanup(l.Release)
	// A fork in another test may have the file open for a moment.
	drivertest.Eventually(t, "a lease", func() bool {
		_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
		return err == nil
	})
	return l
}

// AwaitOpener returns once a process has tried to open the file.
func (l *Lease) AwaitOpener() {
	drivertest.Eventually(l.t, "an open of "+l.file.Name(), func() bool {
		kind, _ := unix.FcntlInt(l.file.Fd(), unix.F_GETLEASE, 0)
		return kind != unix.F_WRLCK
	})
}

// Release lets the openers go on.
func (l *Lease) Release() { l.file.Close() }

// HangMount covers dir with a file system that never answers, until release makes its calls fail.
func HangMount(t testing.TB, dir string) (release func()) {
	NeedRoot(t)
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		err = unix.Mount("hung", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device))
	}
	if err != nil {
		Unavailable(t, "needs FUSE: "+err.Error())
	}
	release = sync.OnceFunc(func() {
		unix.Close(device)
		must.NoError(t, unix.Unmount(dir, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW))
	})
	t.Cleanup(release)
	return release
}
