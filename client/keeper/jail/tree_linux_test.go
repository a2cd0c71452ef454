package jail

import (
	"os"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"
)

// Kernels before 5.12 take this way, which no other test does.
func TestRemountAddsToTheFlags(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") != "true" {
		t.Skip("needs root")
	}
	dir := t.TempDir()
	target, err := os.Open(dir)
	must.NoError(t, err)
	defer target.Close()
	made, err := newFS("tmpfs", unix.MOUNT_ATTR_NOEXEC)
	must.NoError(t, err)
	must.NoError(t, made.attachAt(int(target.Fd())))
	defer func() { must.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) }()

	made.flags = readOnly
	must.NoError(t, made.remount())
	var now unix.Statfs_t
	must.NoError(t, unix.Statfs(dir, &now))
	const wanted = unix.ST_RDONLY | unix.ST_NOSUID | unix.ST_NODEV | unix.ST_NOEXEC
	must.Eq(t, wanted, now.Flags&wanted)
}
