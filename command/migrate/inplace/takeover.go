package inplace

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/internal/atomicfile"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/nomad/upstream"
)

// A Takeover has been checked, and has not begun.
type Takeover struct {
	Cluster
	settings *config.Config
	servers  []*server
	// earlier is what a previous run left, or nil.
	earlier *upstream.Marker
	aclsOff bool
}

// Begin lets Drover's servers start on upstream's directories.
func (t *Takeover) Begin(ctx context.Context) error {
	autopilot, _, err := t.Client.Operator().AutopilotGetConfiguration(query(ctx))
	if err != nil {
		return fmt.Errorf("reading autopilot's configuration: %w", err)
	}
	marker := &upstream.Marker{ID: rand.Text(), Time: time.Now().UTC(), Autopilot: *autopilot, ACLsOff: t.aclsOff}
	for _, s := range t.servers {
		marker.Servers = append(marker.Servers, s.MarkedServer)
	}
	// The marker comes before the pause, since it has what is needed to undo that.
	pause, err := t.planPause(ctx, marker)
	if err != nil {
		return fmt.Errorf("reading the scheduler's settings: %w", err)
	}
	if err := t.mark(ctx, marker); err != nil {
		return fmt.Errorf("writing the variable %s: %w", upstream.MarkerPath, err)
	}
	if err := pause(); err != nil {
		return fmt.Errorf("pausing the scheduler: %w", err)
	}
	if err := t.saveSnapshot(ctx); err != nil {
		return fmt.Errorf("saving a snapshot: %w", err)
	}
	return nil
}

func (t *Takeover) mark(ctx context.Context, marker *upstream.Marker) error {
	items, err := marker.Items()
	if err != nil {
		return err
	}
	return persist(ctx, upstream.AwaitsKeyring, func() error {
		_, _, err := t.Client.Variables().Update(&api.Variable{Namespace: api.DefaultNamespace, Path: upstream.MarkerPath, Items: items}, write(ctx))
		return err
	})
}

// upstreamSnapshot gives a quiet cluster a write, if it needs one first.
func (c Cluster) upstreamSnapshot(ctx context.Context) (packed io.ReadCloser, err error) {
	err = persist(ctx, upstream.AwaitsWrite, func() (err error) {
		if packed, err = c.Client.Operator().Snapshot(query(ctx)); upstream.AwaitsWrite(err) {
			// No variable has this index, so the entry changes nothing. The next try tells whether it was made.
			_, _ = c.Client.Variables().CheckedDelete(upstream.MarkerPath, 1, write(ctx))
		}
		return err
	})
	return packed, err
}

// persist repeats a call for some 30 s, while its error is one that passes.
func persist(ctx context.Context, passes func(error) bool, call func() error) error {
	const mostTries = 40
	for backoff, tries := (retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}), 1; ; tries++ {
		if err := call(); !passes(err) || tries == mostTries || !backoff.Wait(ctx) {
			return err
		}
	}
}

// saveSnapshot spares this server the reading of all earlier entries of the log.
func (t *Takeover) saveSnapshot(ctx context.Context) error {
	packed, err := t.upstreamSnapshot(ctx)
	if err != nil {
		return err
	}
	defer packed.Close()
	dir := t.settings.Server.DataDir
	return atomicfile.Write(filepath.Join(dir, upstream.SavedSnapshot), atomicfile.Options{Sync: true}, func(file *os.File) error {
		if _, err := io.Copy(file, packed); err != nil {
			return err
		}
		return ownLike(file, dir)
	})
}
