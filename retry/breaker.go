package retry

import (
	"slices"
	"time"
)

// crowd is how many refused calls it takes to say something about the server.
// Fewer may be a few busy jobs, or chance.
const crowd = 20

// A breaker decides whether first attempts are held. It has no lock and no clock.
type breaker struct {
	admits   meter
	refusals meter
	present  []time.Time   // until when each refused call counts; at most a crowd
	silent   time.Time     // of the first refusal since the latest admission
	until    time.Time     // when the latest refusal's wait is over
	probed   time.Time     // when the latest probe went out
	tripped  chan struct{} // nil unless nothing is admitted; closed when that ends
}

func (b *breaker) admitted(now time.Time) {
	b.admits.add(now, 1)
	b.reset()
}

func (b *breaker) reset() {
	if b.tripped != nil {
		close(b.tripped)
	}
	b.tripped, b.silent = nil, time.Time{}
}

func (b *breaker) refused(now time.Time, r refusal) {
	// One job that is called again and again must never add up to a crowd.
	switch {
	case b.crowded(now):
		// More evidence would change nothing.
	case !r.due.IsZero():
		b.present = append(b.present, r.due)
	case r.sent.Before(b.refusals.at):
		// The call gives up, but it was in flight together with another.
		b.present = append(b.present, now.Add(2*time.Second))
	}
	b.refusals.add(now, 1)
	b.until = now.Add(r.wait)
	if b.silent.IsZero() {
		b.silent = now
	}

	// A run of refusals within one second is just a burst meeting its limit.
	lasting := r.sent.Sub(b.silent) >= time.Second
	if b.tripped == nil && lasting && b.crowded(now) {
		b.tripped, b.probed = make(chan struct{}), now
	}
}

func (b *breaker) crowded(now time.Time) bool {
	b.present = slices.DeleteFunc(b.present, func(until time.Time) bool { return !until.After(now) })
	return len(b.present) >= crowd
}

func (b *breaker) admitting(now time.Time) bool { return now.Sub(b.admits.at) < patience }

// holding reports whether nothing is admitted and the server's wait still runs.
func (b *breaker) holding(now time.Time) bool { return b.tripped != nil && now.Before(b.until) }

// holds reports whether to hold a first attempt.
func (b *breaker) holds(now time.Time, waitedForSlot bool) bool {
	if !b.holding(now) {
		mostlyRefused := b.refusals.perSecond(now) > b.admits.perSecond(now)
		return waitedForSlot && mostlyRefused && b.crowded(now)
	}
	// Probes thin out, so that a long silence costs few and a short one ends soon.
	probeDue := b.probed.Add(min(b.probed.Sub(b.silent)/2, patience))
	if now.Before(probeDue) {
		return true
	}
	b.probed = now
	return false
}
