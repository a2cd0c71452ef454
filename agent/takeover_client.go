package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"golang.org/x/time/rate"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/upstream"
	"github.com/drover/drover/rpc"
)

const (
	askTakeoverTimeout = 10 * time.Second
	endHelpersTimeout  = 10 * time.Second
	waitsForTakeover   = "this client is taking over from upstream, and waits for a Drover server that has taken over to answer. " +
		"Until then its tasks run on untouched, and upstream's agent can be started again"
)

// clientLegacy is a database of upstream's in the client's directory, which is yet to be adopted in full. nil is none.
type clientLegacy struct {
	dir, digest string
	adopted     store.Adoption
	node        *handover.Node
}

// findLegacy only reads.
func findLegacy(c *config.Config) (_ *clientLegacy, err error) {
	l := &clientLegacy{dir: c.Client.StateDir}
	if !c.Client.Enabled || l.dir == "" {
		return nil, nil
	}
	if l.digest, err = upstream.ClientDigest(l.dir); err != nil {
		return nil, err
	}
	if l.adopted, err = store.LoadAdoption(l.dir); err != nil {
		return nil, err
	}
	switch {
	case l.digest == "" && l.adopted.Digest != "" && !l.adopted.Complete:
		return nil, fmt.Errorf("%s is gone, and some of its tasks are yet to be adopted. Put it back; or delete %s, and those tasks are restarted",
			filepath.Join(l.dir, upstream.ClientFile), filepath.Join(l.dir, store.AdoptionFile))
	case l.digest == "", l.digest == l.adopted.Digest && l.adopted.Complete:
		return nil, nil
	}
	if l.node, err = upstream.ReadClient(l.dir); err != nil {
		return nil, fmt.Errorf("%w\nNothing was changed, so upstream's agent can be started again", err)
	}
	l.node.Digest = l.digest
	return l, nil
}

// needsConsent says that no server has vouched for a takeover since upstream last ran here.
func (l *clientLegacy) needsConsent() bool { return l != nil && l.digest != l.adopted.Digest }

// consent saves that a takeover has vouched for this database, after it has set aside what Drover had from before.
func (l *clientLegacy) consent(takeoverID string, logger hclog.Logger) error {
	// The store knows too, in case the file is lost.
	known, err := store.HasInherited(l.dir, l.digest)
	switch {
	case err != nil:
		return err
	case known:
	case takeoverID == l.adopted.TakeoverID:
		// The servers have gone on from Drover's records, not from upstream's.
		logger.Warn("upstream's agent has run here since this takeover, which is still the cluster's; what it did meanwhile is not adopted")
	default:
		aside, err := store.SetAside(l.dir, keeperDir, driverconfig.DockerName, driverconfig.PodmanName)
		if err != nil {
			return fmt.Errorf("setting aside the state from before upstream ran here: %w", err)
		}
		if l.adopted.Complete = false; aside != "" {
			logger.Info("upstream has run here since Drover did, so Drover's earlier state is set aside, and may be deleted", "dir", aside)
		}
	}
	l.adopted.Digest, l.adopted.TakeoverID = l.digest, takeoverID
	return l.adopted.Save(l.dir)
}

// begin notes that the adoption has begun, and hands the client what it is to adopt.
func (l *clientLegacy) begin(takeoverID string, settings *client.Config) error {
	if l == nil {
		return nil
	}
	logger := settings.Logger
	if l.needsConsent() {
		if err := l.consent(takeoverID, logger); err != nil || l.adopted.Complete {
			return err
		}
	}
	adoption := l.adopted
	ctx, cancel := context.WithTimeout(context.Background(), endHelpersTimeout)
	defer cancel()
	if err := upstream.EndIdleHelpers(ctx, l.node, settings.AllocDir); err != nil {
		logger.Warn("cannot end upstream's helper processes of tasks that do not run", "error", err)
	}
	upstream.RemoveIdleCgroups(l.node, upstream.CgroupRoot)
	settings.Inherited = l.node
	settings.OnAdopted = func() {
		adoption.Complete = true
		if err := adoption.Save(l.dir); err != nil {
			logger.Error("cannot note that the adoption is complete, so upstream's state.db is needed at the next start", "error", err)
			return
		}
		logger.Info("adopted all that upstream's client left")
	}
	return nil
}

// awaitTakeover asks the servers in the background, and has the start finished once they answer.
func awaitTakeover(a *agent) {
	a.clientWait.Store(new(waitsForTakeover))
	a.logger.Named("client").Info(waitsForTakeover)
	go func() {
		id, err := askTakeover(a)
		a.resume <- func() error {
			if err != nil {
				return fmt.Errorf("client: %w", err)
			}
			// Hours may have passed.
			legacy, err := findLegacy(a.config)
			if err != nil {
				return fmt.Errorf("client: %w", err)
			}
			return finishStart(a, legacy, id)
		}
	}()
}

func askTakeover(a *agent) (id string, _ error) {
	remind := rate.Sometimes{Interval: time.Minute}
	for backoff := (retry.Backoff{First: 10 * time.Millisecond, Max: time.Second}); ; {
		ctx, cancel := context.WithTimeout(a.ctx, askTakeoverTimeout)
		answer, err := rpc.AskTakeover.Call(ctx, nodeService(a).Invoke, new(struct{}))
		cancel()
		switch {
		case err == nil && answer.ID != "":
			return answer.ID, nil
		case err == nil, model.KindOf(err) == model.Unregistered: // from a release that does not know the question
			return "", fmt.Errorf("%s holds upstream Nomad's client state (%s), but these servers never took over from upstream, so it is left untouched. "+
				"Drain that client and give Drover another directory; copy client-id into it to keep the node's ID. docs/guides/side-by-side.md has the steps",
				a.config.Client.StateDir, upstream.ClientFile)
		}
		a.clientWait.Store(new(fmt.Sprintf("%s (%v)", waitsForTakeover, err)))
		remind.Do(func() {
			a.logger.Named("client").Warn("no Drover server has answered yet, so no task is adopted", "error", err)
		})
		if !backoff.Wait(a.ctx) {
			return "", a.ctx.Err()
		}
	}
}

// apiOrWait answers on the HTTP port. Until the client has started, it says why it has not.
type apiOrWait struct{ *agent }

func (a apiOrWait) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-a.apiReady:
		a.api.ServeHTTP(w, r)
		return
	default:
	}
	reason := *a.clientWait.Load()
	if r.URL.Path != "/v1/agent/health" {
		http.Error(w, reason, http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusInternalServerError)
	_ = json.NewEncoder(w).Encode(api.AgentHealthResponse{Client: &api.AgentHealth{Message: reason}}) // the caller may be gone
}
