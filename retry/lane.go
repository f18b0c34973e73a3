package retry

import (
	"sync/atomic"
	"time"
)

// A lane is what a Pacer knows of one part of the server. Every call passes
// through it, so it has no lock.
type lane struct {
	own        gate                 // for Throttled answers
	server     *gate                // for Overloaded answers
	refusing   atomic.Pointer[gate] // nil unless the latest answer was a refusal
	admissions atomic.Int64         // counts the final answers
	typical    atomic.Int64         // a moving average of how long a success takes
}

// An attempt is one send, as a Pacer sees it.
type attempt struct {
	sent       time.Time
	queued     bool  // whether it came out of a gate's queue
	admissions int64 // its lane's count when it was sent
}

// A refusal is a Throttled or Overloaded answer, and what the call does next.
type refusal struct {
	attempt
	admittedMeanwhile int64         // in its lane, while it was in flight
	wait              time.Duration // the server's, or else the policy's first
	due               time.Time     // of the retry; zero if the call gives up
}

// admitted takes a final answer. Even a failure shows that the server is
// admitting calls, but it may say little about how long the work takes.
func (l *lane) admitted(a attempt, kind Kind) {
	if kind == Succeeded {
		l.timeSuccess(time.Since(a.sent))
	}
	l.admissions.Add(1)
	l.refusing.Store(nil)
	l.own.admitted(a)
	l.server.admitted(a)
}

// timeSuccess moves the average a quarter of the way to took. Of two updates at
// once one may be lost, which does an average no harm.
func (l *lane) timeSuccess(took time.Duration) {
	if typical := time.Duration(l.typical.Load()); typical > 0 {
		took = typical + (took-typical)/4
	}
	l.typical.Store(int64(took))
}

// gateFor returns the gate that an answer concerns, or nil if it is no refusal.
func (l *lane) gateFor(kind Kind) *gate {
	switch kind {
	case Throttled:
		return &l.own
	case Overloaded:
		return l.server
	default:
		return nil
	}
}

// refused reports r to g, and returns whether the lane's previous answer was a
// refusal too.
func (l *lane) refused(g *gate, r refusal) (repeated bool) {
	r.admittedMeanwhile = l.admissions.Load() - r.admissions
	g.refused(r)
	return l.refusing.Swap(g) != nil
}

// hold returns the hold on a first attempt, or nil if it may go. A lane that
// has not itself been refused is never held, whatever the others have met.
func (l *lane) hold(waitedForSlot bool) *hold {
	if l == nil {
		return nil
	}
	if g := l.refusing.Load(); g != nil {
		return g.hold(waitedForSlot)
	}
	return nil
}
