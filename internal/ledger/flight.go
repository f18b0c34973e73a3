package ledger

import (
	"context"
	"slices"
	"time"
)

// A host that has timed out may repeat a call without cancelling it. The first call may then be
// anywhere on its way: waiting for a session, between two attempts, or moving to a fallback. So a
// repeat is joined to it here, before any of that, and not by its entry.

// A Route is what the calls that may be joined have in common.
type Route struct {
	Run, Source, Digest string
	// FollowsJob tells apart the calls that end with their job, since theirs is another answer.
	FollowsJob bool
}

// A flight is a call of this process that has yet to end.
type flight struct {
	began  time.Time
	landed chan struct{}
	answer any // set before landed is closed, or nil if there is none to share
}

// Join waits for an equal call that began over a second ago, and returns its answer. If there is
// none, or it leaves none, Join returns the function that the caller must give its own answer, or
// nil, once it has ended. So it does if ctx ends first.
func (l *Ledger) Join(ctx context.Context, route Route) (answer any, land func(answer any)) {
	own := &flight{began: time.Now(), landed: make(chan struct{})}
	for {
		earlier := l.earlierOrDepart(route, own, ctx.Err() == nil)
		if earlier == nil {
			return nil, func(answer any) { l.land(route, own, answer) }
		}
		select {
		case <-earlier.landed:
			if earlier.answer != nil {
				return earlier.answer, nil
			}
		case <-ctx.Done():
		}
	}
}

// earlierOrDepart returns a flight that own repeats, or else registers own.
func (l *Ledger) earlierOrDepart(route Route, own *flight, canWait bool) *flight {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, other := range l.flights[route] {
		// The other may be the later one, if both have waited for a call that left no answer.
		if canWait && !areTwins(own.began, other.began) {
			return other
		}
	}
	l.flights[route] = append(l.flights[route], own)
	return nil
}

func (l *Ledger) land(route Route, f *flight, answer any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flights[route] = slices.DeleteFunc(l.flights[route], func(other *flight) bool { return other == f })
	if len(l.flights[route]) == 0 {
		delete(l.flights, route)
	}
	f.answer = answer
	close(f.landed)
}
