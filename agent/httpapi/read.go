package httpapi

import (
	"cmp"
	"context"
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

// reading wraps a handler that answers from the state. With ?index it runs
// again until something that it read is newer, or ?wait has passed.
func reading(query func(*request, *state.View) (any, error)) handler {
	return func(r *request) (any, error) {
		ctx, cancel := context.WithTimeout(r.ctx(), r.wait())
		defer cancel()
		if r.number("index") > 0 {
			r.holdToToken()
		}
		var value any
		again := false
		index, err := r.Server.Store().Block(ctx, r.number("index"), func(v *state.View) (err error) {
			if err = r.authorizeRun(v, again); err == nil {
				value, err = query(r, v)
			}
			again = true
			return err
		})
		if err = cmp.Or(r.lapse(), err); model.KindOf(err) == model.Denied {
			return nil, err
		}
		meta := r.meta(index)
		r.setIndex(index)
		r.w.Header().Set("X-Nomad-KnownLeader", strconv.FormatBool(meta.KnownLeader))
		r.w.Header().Set("X-Nomad-LastContact", strconv.FormatInt(meta.LastContact.Milliseconds(), 10))
		return value, err
	}
}

// authorizeRun covers what may have changed since the request began: its token,
// and whether the object that it names exists.
func (r *request) authorizeRun(v *state.View, again bool) error {
	if again {
		if err := r.reauthorize(); err != nil {
			return err
		}
	}
	if r.guard != nil && r.route.permission.owner != nil && !r.ofOwner(v)(r.caller) {
		return model.ErrDenied
	}
	return nil
}

func (r *request) wait() time.Duration {
	wait, _ := time.ParseDuration(r.param("wait"))
	if wait <= 0 {
		wait = defaultWait
	}
	wait = min(wait, maxWait)
	return wait + rand.N(wait/waitSpread+1)
}

// queryMeta repeats the headers of a read, in the answers where upstream does.
type queryMeta struct {
	Index uint64
	leaderContact
}

type leaderContact struct {
	KnownLeader bool
	LastContact time.Duration
	NextToken   string
}

func (r *request) meta(index uint64) queryMeta {
	replica := r.Server.Replica()
	return queryMeta{index, leaderContact{KnownLeader: replica.LeaderAddress() != "", LastContact: replica.SinceLastContact()}}
}

var (
	// null is the answer "null", where nil would be an empty body.
	null = json.RawMessage("null")
)
