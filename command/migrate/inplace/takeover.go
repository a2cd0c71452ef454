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
	"github.com/drover/drover/nomad/upstream"
)

// A Takeover has been checked, and has not begun.
type Takeover struct {
	Cluster
	settings *config.Config
	servers  []*server
	// earlier is what a previous run left, or nil.
	earlier *upstream.Marker
}

// Begin lets Drover's servers start on upstream's directories.
func (t *Takeover) Begin(ctx context.Context) error {
	autopilot, _, err := t.Client.Operator().AutopilotGetConfiguration(query(ctx))
	if err != nil {
		return fmt.Errorf("reading autopilot's configuration: %w", err)
	}
	marker := &upstream.Marker{ID: rand.Text(), Time: time.Now().UTC(), Autopilot: *autopilot}
	for _, s := range t.servers {
		marker.Servers = append(marker.Servers, s.MarkedServer)
	}
	// The marker comes before the pause, since it has what is needed to undo that.
	pause, err := t.planPause(ctx, marker)
	if err != nil {
		return fmt.Errorf("reading the scheduler's settings: %w", err)
	}
	items, err := marker.Items()
	if err == nil {
		_, _, err = t.Client.Variables().Update(&api.Variable{Namespace: api.DefaultNamespace, Path: upstream.MarkerPath, Items: items}, write(ctx))
	}
	if err != nil {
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

// saveSnapshot spares this server the reading of all earlier entries of the log.
func (t *Takeover) saveSnapshot(ctx context.Context) error {
	packed, err := t.Client.Operator().Snapshot(query(ctx))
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
