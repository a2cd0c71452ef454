package httpapi

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const (
	defaultWait = 5 * time.Minute
	maxWait     = 10 * time.Minute
	// waitSpread adds up to this fraction, so that callers do not all return at once.
	waitSpread = 16
)

// Blocking wraps a handler that answers from the state. With ?index it runs
// again until something that it read is newer, or ?wait has passed.
func Blocking(query func(*Request, *state.View) (any, error)) HandlerFunc {
	return func(r *Request) (any, error) {
		ctx, cancel := r.blockContext()
		defer cancel()
		if r.Number("index") > 0 {
			r.WatchToken()
		}
		var value any
		again := false
		index, err := r.handler.Server.Store.Block(ctx, r.Number("index"), func(v *state.View) (err error) {
			if err = r.guard.authorizeRead(r, v, again); err == nil {
				value, err = query(r, v)
			}
			again = true
			return err
		})
		if err = cmp.Or(r.guard.revocation(), err); model.KindOf(err) == model.Denied {
			return nil, err
		}
		if err := r.confirmAfterWait(ctx); err != nil {
			return nil, err
		}
		meta := r.QueryMeta(index)
		r.SetIndex(index)
		r.Writer.Header().Set("X-Nomad-KnownLeader", strconv.FormatBool(meta.KnownLeader))
		r.Writer.Header().Set("X-Nomad-LastContact", strconv.FormatInt(meta.LastContact.Milliseconds(), 10))
		return value, err
	}
}

func waitTime(r *Request) time.Duration {
	wait, _ := time.ParseDuration(r.Param("wait"))
	if wait <= 0 {
		wait = defaultWait
	}
	wait = min(wait, maxWait)
	return wait + rand.N(wait/waitSpread+1)
}

// QueryMeta repeats the headers of a read, in the answers where upstream does.
type QueryMeta struct {
	Index uint64
	LeaderContact
}

// LeaderContact is the part of an answer that says how current the server is.
type LeaderContact struct {
	KnownLeader bool
	LastContact time.Duration
	NextToken   string
}

// QueryMeta describes a read at this index.
func (r *Request) QueryMeta(index uint64) QueryMeta {
	cluster := r.handler.Server.Cluster
	return QueryMeta{index, LeaderContact{KnownLeader: cluster.LeaderAddress() != "", LastContact: cluster.SinceLastContact()}}
}

// Null is the answer "null", where nil would be an empty body.
var Null = json.RawMessage("null")
