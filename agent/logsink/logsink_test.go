package logsink

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"
)

func open(t *testing.T, path string, limits Rotation) *File {
	f, err := OpenFile(path, limits)
	must.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func write(t *testing.T, f *File, records ...string) {
	for _, record := range records {
		_, err := f.Write([]byte(record))
		must.NoError(t, err)
	}
}

// contents returns the text of each file, in the order of their names.
func contents(t *testing.T, dir string) (texts []string) {
	entries, err := os.ReadDir(dir)
	must.NoError(t, err)
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must.NoError(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

func TestRotationBySizeRemovesOnlyItsOwnFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a [b]*")
	f := open(t, dir+"/", Rotation{Bytes: 4, MaxFiles: 2})
	for _, name := range []string{"nomad-1.log", "nomad-server.log"} {
		must.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("other"), 0o600))
	}
	// A clock that stands still, or goes back, must cost no file.
	now := time.Now()
	f.now = func() time.Time { now = now.Add(-time.Second); return now }
	write(t, f, "aa", "bb", "cc", "longer", "dd", "ee")
	must.Eq(t, []string{"other", "cc", "longer", "other", "ddee"}, contents(t, dir))
}

func TestRotationByAgeOutlastsReopening(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir+"/agent", Rotation{Age: time.Hour})
	now := time.Now()
	f.now = func() time.Time { return now }
	for _, record := range []string{"a", "b", "c", "d"} {
		write(t, f, record)
		now = now.Add(40 * time.Minute)
		must.NoError(t, f.Reopen())
	}
	must.Eq(t, []string{"cd", "ab"}, contents(t, dir))
}

func TestFilesThatOthersMoveOrRemove(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir, Rotation{Bytes: 4})
	write(t, f, "a")
	must.NoError(t, os.Rename(dir+"/nomad.log", dir+"/moved"))
	must.NoError(t, f.Reopen())
	write(t, f, "b")
	must.Eq(t, []string{"a", "b"}, contents(t, dir))

	must.NoError(t, os.RemoveAll(dir))
	write(t, f, "cccc")
	must.Eq(t, []string{"cccc"}, contents(t, dir))
}

func TestALinkKeepsItsName(t *testing.T) {
	dir := t.TempDir()
	must.NoError(t, os.Symlink("target", dir+"/link"))
	write(t, open(t, dir+"/link", Rotation{Bytes: 1}), "a", "b")
	must.Eq(t, []string{"ab", "ab"}, contents(t, dir))
}

// daemon is a syslog socket, and an agent's connection to it.
func daemon(t *testing.T) (receive func() string, s *Syslog) {
	path := filepath.Join(t.TempDir(), "s")
	socket, err := net.ListenPacket("unixgram", path)
	must.NoError(t, err)
	s, err = OpenSyslog(path, "LOCAL3")
	must.NoError(t, err)
	t.Cleanup(func() { socket.Close(); s.Close() })
	must.NoError(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	buffer := make([]byte, 2*syslogMaxBytes)
	return func() string {
		n, _, err := socket.ReadFrom(buffer)
		must.NoError(t, err)
		return string(buffer[:n])
	}, s
}

func TestSyslogRecords(t *testing.T) {
	receive, s := daemon(t)
	for level, priority := range map[hclog.Level]int{hclog.Error: 155, hclog.Warn: 156, hclog.Info: 157, hclog.Debug: 158, hclog.Trace: 159} {
		for record, want := range map[string]string{
			"2026-01-02T03:04:05.000Z [INFO]  client: a [b] 100%s\n": "client: a [b] 100%s\n",
			`{"@message":"a [b] c"}` + "\n":                          `{"@message":"a [b] c"}` + "\n",
		} {
			s.Send(level, []byte(record))
			got := receive()
			must.StrHasPrefix(t, fmt.Sprintf("<%d>", priority), got)
			must.StrHasSuffix(t, fmt.Sprintf(" nomad[%d]: %s", os.Getpid(), want), got)
		}
	}
	_, err := OpenSyslog(filepath.Join(t.TempDir(), "none"), "LOCAL0")
	must.ErrorContains(t, err, "no syslog daemon answers")
}

func TestAStuckSyslogCostsRecordsAndIsToldHowMany(t *testing.T) {
	receive, s := daemon(t)
	sent := 0
	for ; s.dropped < 3; sent++ {
		s.Send(hclog.Info, []byte("early"))
	}
	accounted := 0
	for ; accounted < syslogBacklog/2; accounted++ {
		must.StrContains(t, receive(), "early")
	}
	s.Send(hclog.Info, []byte("last"))
	for got := receive(); !strings.Contains(got, "last"); got = receive() {
		count := 1
		if _, notice, found := strings.Cut(got, "dropped "); found {
			_, err := fmt.Sscan(notice, &count)
			must.NoError(t, err)
		}
		accounted += count
	}
	must.Eq(t, sent, accounted)
}
