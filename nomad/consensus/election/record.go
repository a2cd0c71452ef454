package election

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/internal/atomicfile"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/state"
)

const (
	// ownDir lies in the server's directory, beside upstream's files. formerDir is what it held before a second takeover.
	ownDir     = "drover"
	formerDir  = "drover.old"
	recordFile = "takeover.json"

	// mostSecrets keeps the handshake short. Two servers need only one in common.
	mostSecrets = 16
	// secretsLast is for a server that no list names, since upstream dropped it before the command was repeated.
	// They must end, because root keys are in every backup, and the cluster's own secret is not.
	secretsLast = 24 * time.Hour

	// Repeat is the advice for a server that cannot take over.
	Repeat = `start upstream again, and repeat the takeover with "nomad migrate takeover"`
)

// Upstream reads one server's files of upstream.
type Upstream interface {
	// End is where the log ends, or nil if there is none. It is much cheaper than Read.
	End() (*Position, error)
	// Read fails unless Drover can carry all of the state.
	Read() (*Legacy, error)
}

// Legacy is all that upstream left on one server.
type Legacy struct {
	Log        Log
	State      *state.Store
	GossipKeys [][]byte
}

// record is what a server must remember of its takeover. It only moves forward, but for Pledge.
type record struct {
	// Log is this server's own. Once there is a Seed, it must not change.
	Log Log
	// Secrets count as proof until secretsLast after Over.
	Secrets [][]byte `json:",omitempty"`
	// Pledge is the ID of the only server that this one may help to seed.
	Pledge string `json:",omitempty"`
	Seed   *Seed  `json:",omitempty"`
	// Settled says that raft has the state, so that upstream's is not needed again.
	Settled bool `json:",omitempty"`
	// Joined has the IDs of upstream's servers that have been seen in Drover's raft.
	Joined []string `json:",omitempty"`
	// Over is when all had been.
	Over time.Time `json:",omitzero"`
}

func (r *record) over() bool { return !r.Over.IsZero() }

func (r *record) secrets() [][]byte {
	if r.over() && time.Since(r.Over) > secretsLast {
		return nil
	}
	return r.Secrets
}

func loadRecord(dir string) (*record, error) {
	path := filepath.Join(dir, recordFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := new(record)
	// The decoder's error could quote a secret.
	if json.Unmarshal(text, r) != nil || r.Log.ServerID == "" {
		return nil, fmt.Errorf("%s is damaged. If the other servers have a quorum, move %s away and start this one: it gets their state", path, filepath.Dir(dir))
	}
	return r, nil
}

func (r *record) save(dir string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, recordFile), atomicfile.Options{Sync: true}, atomicfile.Bytes(text, 0o600))
}

func (r *record) knowsMarker(id string) bool {
	return id == r.Log.MarkerID || r.Seed != nil && id == r.Seed.Log.MarkerID
}

// resume returns the record to go on with, or nil for a server that never was upstream's, and upstream's
// state if that may be needed. It writes nothing unless the server can start.
func resume(config Config) (*record, *state.Store, error) {
	serverDir, upstream := config.ServerDir, config.Upstream
	dir := filepath.Join(serverDir, ownDir)
	r, err := loadRecord(dir)
	if err != nil {
		return nil, nil, err
	}
	end, err := upstream.End()
	switch {
	case err != nil:
		return nil, nil, err
	case end == nil && r == nil:
		return nil, nil, nil
	case r != nil && r.Settled && (end == nil || *end == r.Log.End):
		return r, nil, nil
	case end == nil && r.Seed != nil:
		// Unless the crash came just before Settled was saved, the state comes from a leader.
		return r, nil, nil
	case end == nil:
		return nil, nil, fmt.Errorf("upstream's files in %s were deleted before this server had taken over; put them back, or move that directory away to start as a new server", serverDir)
	}

	legacy, err := upstream.Read()
	if err != nil {
		return nil, nil, err
	}
	log := &legacy.Log
	switch moved := r != nil && r.Log.End != log.End; {
	case r != nil && !moved:
		// It may be borrowed.
		log.MarkerID = r.Log.MarkerID
	case moved && r.Seed != nil && (log.MarkerID == "" || r.knowsMarker(log.MarkerID)):
		if log.MarkerID, log.Marked = borrowMarker(config, legacy), nil; log.MarkerID == "" || r.knowsMarker(log.MarkerID) {
			return nil, nil, fmt.Errorf("upstream has run here since Drover took over: its log in %s ended at %v, and now ends at %v. To keep what it wrote, %s",
				serverDir, r.Log.End, log.End, Repeat)
		}
	case log.MarkerID == "":
		if log.MarkerID = borrowMarker(config, legacy); log.MarkerID == "" {
			return nil, nil, errUnmarked(serverDir, log)
		}
	}

	switch {
	case r == nil:
		r = new(record)
	case !r.knowsMarker(log.MarkerID):
		if err := setAside(serverDir, r, config.Logger); err != nil {
			return nil, nil, err
		}
		r = new(record)
	case r.Seed != nil:
		return r, legacy.State, nil
	}
	r.Log, r.Secrets = legacy.Log, deriveSecrets(legacy.State.View())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	if len(legacy.GossipKeys) > 0 {
		if err := consensus.SaveGossipKeys(dir, legacy.GossipKeys); err != nil {
			return nil, nil, err
		}
	}
	return r, legacy.State, r.save(dir)
}

// setAside keeps one former state. A server that only waited has none, and leaves the one before.
func setAside(serverDir string, r *record, logger hclog.Logger) error {
	dir, former := filepath.Join(serverDir, ownDir), filepath.Join(serverDir, formerDir)
	if r.Seed == nil {
		return nil
	}
	logger.Warn("upstream has run here since Drover took over, and has a new marker; setting Drover's state aside to take over afresh", "kept_in", former)
	if err := os.RemoveAll(former); err != nil {
		return err
	}
	return os.Rename(dir, former)
}

// deriveSecrets uses the newest root keys, which all of upstream's servers have, and no token can read.
func deriveSecrets(view *state.View) (secrets [][]byte) {
	keys := view.RootKeys()
	slices.SortFunc(keys, func(a, b *model.RootKey) int { return b.CreateTime.Compare(a.CreateTime) })
	for _, key := range keys[:min(len(keys), mostSecrets)] {
		mac := hmac.New(sha256.New, key.Secret)
		mac.Write([]byte("drover takeover proof"))
		secrets = append(secrets, mac.Sum(nil))
	}
	return secrets
}
