package snapshots

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/nomad/upstream/upstreamtest"
	"github.com/drover/drover/regression/harness"
)

const (
	shortTokens = "\nacl { token_min_expiration_ttl = \"1s\" }"
	// impatient has upstream miss a node within seconds.
	impatient = "\nserver {\nmin_heartbeat_ttl = \"2s\"\nheartbeat_grace = \"4s\"\n}"
)

// A history is a cluster of which many snapshots are kept, each named by its index.
type history struct {
	*source
	dir    string
	saving sync.Mutex
}

// TestReplayOfUpstreamsLog has upstream write every kind of entry, and compares the replay of its log with
// each of its own snapshots. It leaves those files in DROVER_HISTORY. With DROVER_RECORD set too, it
// writes some of them to nomad/upstream/testdata. As root:
//
//	DROVER_HISTORY=$(mktemp -d) NOMAD_UPSTREAM=/path/to/nomad go test -count=1 -run TestReplay ./regression/snapshots
func TestReplayOfUpstreamsLog(t *testing.T) {
	histories := os.Getenv("DROVER_HISTORY")
	if histories == "" {
		t.Skip("set DROVER_HISTORY to drive upstream again; the tests of nomad/upstream compare what was recorded")
	}
	binary := harness.Upstream(t)
	harness.RequireRoot(t)
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := shortTokens
			if name == "nodes" || name == "plugins" {
				config += impatient
			}
			h := &history{source: start(t, binary, config, harness.CSIClientConfig()), dir: filepath.Join(histories, name)}
			must.NoError(t, os.MkdirAll(h.dir, 0o755))
			h.watch(func() { story(h) })
			if os.Getenv("DROVER_RECORD") != "" {
				h.record(name)
			}
			upstreamtest.Check(t, h.dir)
		})
	}
}

// watch takes snapshots while the story goes on, and then stops the server and copies its log.
func (h *history) watch(story func()) {
	ctx, stop := context.WithCancel(h.t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ctx.Err() == nil {
			h.keep()
			time.Sleep(time.Second)
		}
	})
	defer func() {
		stop()
		watcher.Wait()
		h.keep()
		h.Server().Kill()
		log, err := os.ReadFile(filepath.Join(h.Server().DataDir(), "server", "raft", "raft.db"))
		must.NoError(h.t, err)
		must.NoError(h.t, os.WriteFile(filepath.Join(h.dir, "raft.db"), log, 0o644))
	}()
	h.written = h.keep
	story()
}

// repeat has upstream apply its entries of some types once more, as if they had lost a race with all that came later.
func (h *history) repeat(types ...byte) {
	h.keep()
	h.Server().Kill()
	upstreamtest.Dir(filepath.Join(h.Server().DataDir(), "server")).Repeat(h.t, types)
	h.Server().Start()
	h.Leader()
	h.keep()
}

// record keeps the log and two of the snapshots for the unit tests.
func (h *history) record(story string) {
	version, err := harness.Version(h.t.Context(), h.Binary)
	must.NoError(h.t, err)
	backups, dir := upstreamtest.Backups(h.t, h.dir), upstreamtest.Dir(recorded(h.t, version, filepath.Join("histories", story)))
	must.NoError(h.t, os.RemoveAll(string(dir)))
	// The release does not have what the story is about.
	if len(backups) < 5 {
		return
	}
	private := h.private()
	for _, backup := range []upstreamtest.Backup{backups[len(backups)*2/3], backups[len(backups)-1]} {
		dir.Write(h.t, fmt.Sprint(backup.Index, ".snap"), h.blank(backup.Packed, private))
	}
	dir.Write(h.t, upstreamtest.PackedLog, upstreamtest.PackLog(h.t, h.dir, func(entry []byte) []byte { return blanked(entry, private) }))
	if h.minor < 9 {
		must.NoError(h.t, os.CopyFS(dir.Path("keystore"), os.DirFS(filepath.Join(h.dir, "keystore"))))
	}
}

// keep saves a snapshot, and the keys of that time. Upstream refuses one now and then, which leaves fewer to compare.
func (h *history) keep() {
	h.saving.Lock()
	defer h.saving.Unlock()
	stream, err := h.API().Operator().Snapshot(nil)
	if err != nil {
		return
	}
	defer stream.Close()
	if packed, err := io.ReadAll(stream); err == nil {
		_ = os.WriteFile(filepath.Join(h.dir, fmt.Sprint(time.Now().UnixMilli(), ".snap")), packed, 0o644)
	}
	keys, _ := filepath.Glob(filepath.Join(h.Server().DataDir(), "server", "keystore", "*"))
	for _, key := range keys {
		if content, err := os.ReadFile(key); err == nil && os.MkdirAll(filepath.Join(h.dir, "keystore"), 0o755) == nil {
			_ = os.WriteFile(filepath.Join(h.dir, "keystore", filepath.Base(key)), content, 0o644)
		}
	}
}
