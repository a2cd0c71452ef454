package variables

import (
	"context"
	"sync"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// lockTimers holds when each lock was last renewed. Renewals are not stored, so a
// new leader restarts every timer.
type lockTimers struct {
	mu sync.Mutex
	// byIndex is keyed by model.Lock.Index.
	byIndex map[uint64]lockTimer
}

type lockTimer struct {
	renewed time.Time
	// expired is set once the release has been decided. Renewals then fail.
	expired bool
}

// Lead releases expired locks until ctx ends. Each term starts every lock's timer afresh.
func (s *Service) Lead(ctx context.Context) {
	s.locks.reset()
	defer s.locks.reset()
	s.core.React(ctx, "locks", func(view *state.View, _ time.Time) (time.Time, error) {
		releases, wake := s.locks.expire(view, time.Now())
		return wake, s.core.ApplyAll(releases)
	})
}

func (t *lockTimers) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byIndex = nil
}

// expire returns the releases of the locks whose TTL and delay have both passed,
// and when the next one is due.
func (t *lockTimers) expire(view *state.View, now time.Time) (releases []model.Command, wake time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := map[uint64]lockTimer{}
	for variable := range view.LockedVariables() {
		lock := variable.Lock
		timer, known := t.byIndex[lock.Index]
		if !known {
			timer.renewed = now
		}
		end := timer.renewed.Add(lock.TTL).Add(lock.Delay)
		if timer.expired = !end.After(now); timer.expired {
			releases = append(releases, &model.ReleaseLock{VariableKey: variable.VariableKey, LockID: lock.ID, LockIndex: lock.Index})
		} else if wake.IsZero() || end.Before(wake) {
			wake = end
		}
		held[lock.Index] = timer
	}
	t.byIndex = held
	return releases, wake
}

// renew restarts a lock's timer, and returns false if it has expired. A lock that
// expire has not seen yet has no timer, and needs none.
func (t *lockTimers) renew(lock *model.Lock, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	timer, known := t.byIndex[lock.Index]
	if known && !timer.expired {
		t.byIndex[lock.Index] = lockTimer{renewed: now}
	}
	return !timer.expired
}

// RenewLock starts a lock's TTL again.
func (s *Service) RenewLock(name model.VariableKey, lockID string) (*model.Variable, error) {
	// A deposed leader must not confirm a renewal that the new leader does not know of.
	if err := s.core.ConfirmLeader(); err != nil {
		return nil, err
	}
	variable := s.core.View().Variable(name)
	switch {
	case variable == nil:
		return nil, model.ErrNoVariable
	case variable.Lock == nil:
		return nil, model.ErrNoLock
	case variable.Lock.ID != lockID:
		return nil, model.Conflict.Errorf("attempting to modify locked variable")
	case !s.locks.renew(variable.Lock, time.Now()):
		return nil, model.Conflict.Errorf("the lock has expired")
	}
	// If the lock was released or acquired again meanwhile, the renewed timer was that of the old one.
	if now := s.core.View().Variable(name); now == nil || now.Lock == nil || now.Lock.ID != lockID {
		return nil, model.ErrNoLock
	}
	return variable, nil
}

// ReleaseLock gives up a lock before it expires.
func (s *Service) ReleaseLock(name model.VariableKey, lockID string) (model.Outcome, error) {
	return s.core.Apply(&model.ReleaseLock{VariableKey: name, LockID: lockID})
}
