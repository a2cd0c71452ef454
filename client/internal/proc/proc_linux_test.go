package proc

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/shoenig/test/must"
)

func mustSelf(t testing.TB) procfs.Proc {
	process, err := Self()
	must.NoError(t, err)
	return process
}

func TestReadersAgreeWithProcfs(t *testing.T) {
	want, err := mustSelf(t).Stat()
	must.NoError(t, err)
	stat, err := ReadStat(os.Getpid())
	must.NoError(t, err)
	must.Eq(t, want.PPID, stat.Parent)
	must.Eq(t, want.Session, stat.Session)
	must.Eq(t, want.Starttime, stat.Start)
	must.False(t, stat.Dead)
	must.Positive(t, stat.ResidentBytes)

	dir, err := os.Open(t.TempDir())
	must.NoError(t, err)
	defer dir.Close()
	info, err := mustSelf(t).FDInfo(fmt.Sprint(dir.Fd()))
	must.NoError(t, err)
	id, err := MountID(int(dir.Fd()))
	must.NoError(t, err)
	must.Eq(t, info.MntID, id)

	limits, err := mustSelf(t).Limits()
	must.NoError(t, err)
	must.True(t, HasLimit(os.Getpid(), limits.OpenFiles))
	must.False(t, HasLimit(os.Getpid(), 1<<62+1))

	signal.Ignore(syscall.SIGUSR2)
	ignored, err := IgnoredSignals()
	must.NoError(t, err)
	must.NonZero(t, ignored&(1<<(syscall.SIGUSR2-1)))

	pids, err := List()
	must.NoError(t, err)
	must.SliceContains(t, pids, os.Getpid())
}

func TestMounts(t *testing.T) {
	layers := "rw,lowerdir=" + strings.Repeat("/layer:", 10_000)
	must.Eq(t, []Mount{
		{Source: "a#b", Point: "/with space\\040", Type: "tmpfs", Options: "rw,size=1k"},
		{Point: "/no-source", Type: "tmpfs", Options: "ro"},
		{Source: "overlay", Point: "/deep", Type: "overlay", Options: layers},
	}, ParseMounts(`a\043b /with\040space\134040 tmpfs rw,size=1k 0 0
 /no-source tmpfs ro 0 0
overlay /deep overlay `+layers+" 0 0\n"))

	// Once these fail, procfs can take over.
	viaProcfs := func(row string) ([]*procfs.MountInfo, error) {
		dir := t.TempDir()
		must.NoError(t, os.Mkdir(filepath.Join(dir, "self"), 0o700))
		must.NoError(t, os.WriteFile(filepath.Join(dir, "self", "mountinfo"), []byte(row+"\n"), 0o600))
		fs, err := procfs.NewFS(dir)
		must.NoError(t, err)
		return fs.GetMounts()
	}
	mounts, err := viaProcfs(`2 1 0:1 / /with\040space rw - tmpfs tmpfs rw`)
	must.NoError(t, err)
	must.Eq(t, `/with\040space`, mounts[0].MountPoint)
	_, err = viaProcfs("2 1 0:1 / /deep rw - overlay overlay " + layers)
	must.Error(t, err)
}

// compare measures one of this package's readers beside the procfs calls that would replace it.
func compare(b *testing.B, own, library func() error) {
	run := func(name string, read func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("own", own)
	run("procfs", library)
}

func errOf[T any](_ T, err error) error { return err }

func BenchmarkStat(b *testing.B) {
	fs, err := procfs.NewDefaultFS()
	must.NoError(b, err)
	pid := os.Getpid()
	compare(b, func() error { return errOf(ReadStat(pid)) }, func() error {
		process, err := fs.Proc(pid)
		if err != nil {
			return err
		}
		return errOf(process.Stat())
	})
}

func BenchmarkMounts(b *testing.B) {
	compare(b, func() error { return errOf(Mounts()) }, func() error { return errOf(procfs.GetMounts()) })
}

func BenchmarkHasLimit(b *testing.B) {
	process := mustSelf(b)
	compare(b, func() error { HasLimit(process.PID, 1); return nil }, func() error { return errOf(process.Limits()) })
}
