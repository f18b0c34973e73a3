package retry

import (
	"context"
	"time"
)

// A Limit caps the attempts in flight. Callers get a slot in the order in which
// they asked, and hold none while they wait to retry or wait for a [Pacer].
//
// A nil or zero Limit caps nothing. A Limit is safe for concurrent use.
type Limit struct {
	slots chan struct{}
}

// NewLimit returns a Limit of n attempts in flight, or nil if n is not positive.
func NewLimit(n int) *Limit {
	if n <= 0 {
		return nil
	}
	return &Limit{slots: make(chan struct{}, n)}
}

func (l *Limit) unlimited() bool { return l == nil || l.slots == nil }

// tryAcquire takes a slot if one is free. It cannot jump the queue, because a
// freed slot goes straight to a blocked sender.
func (l *Limit) tryAcquire() bool {
	if l.unlimited() {
		return true
	}
	select {
	case l.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

// acquire takes a slot, waiting for one until expiry at the latest.
func (l *Limit) acquire(ctx context.Context, expiry time.Time) error {
	if l.tryAcquire() {
		return nil
	}
	timer := time.NewTimer(time.Until(expiry))
	defer timer.Stop()
	select {
	case l.slots <- struct{}{}:
		return nil
	case <-timer.C:
		return ErrDeadline
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Limit) release() {
	if !l.unlimited() {
		<-l.slots
	}
}
