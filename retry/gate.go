package retry

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a gate takes to judge that a queue is too slow, or that
// throttling is over. It is what the default schedule takes to give up.
const patience = 15 * time.Second

// A gate queues the refused calls of one lane, or of the whole server. The call
// at the front does the timing, so a gate has no goroutine and no timer.
type gate struct {
	active atomic.Bool // false lets healthy calls skip the lock

	mu      sync.Mutex
	queue   []chan struct{} // each wakes one call
	served  int             // counts the calls that have had their turn
	crowded bool            // whether the queue has held a crowd
	needed  time.Time       // the latest time at which a refused call was or is due
	longest time.Duration   // of the waits that refused calls have sat out
	pace    pace
	breaker breaker
}

// A hold keeps a first attempt back. Afterwards the call queues at the gate.
type hold struct {
	gate   *gate
	until  time.Time
	lifted <-chan struct{} // closed if the hold ends sooner
}

// lock locks the gate, forgets what is out of date, and returns the time.
func (g *gate) lock() time.Time {
	g.mu.Lock()
	now := time.Now()
	idle := len(g.queue) == 0 && now.Sub(g.needed) > patience
	if idle && !g.breaker.holding(now) {
		g.breaker.reset()
		g.crowded, g.longest = false, 0
		g.pace, g.breaker = pace{}, breaker{}
		g.active.Store(false)
	}
	return now
}

// need keeps the gate active until some time after t.
func (g *gate) need(t time.Time) {
	g.needed = later(g.needed, t)
	g.active.Store(true)
}

func (g *gate) admitted(a attempt) {
	if !g.active.Load() {
		return
	}
	now := g.lock()
	defer g.mu.Unlock()
	g.pace.admitted(now, a)
	g.breaker.admitted(now)
	g.wakeFront() // the rate may have risen
}

func (g *gate) refused(r refusal) {
	now := g.lock()
	defer g.mu.Unlock()
	g.need(later(now, r.due))
	if !r.due.IsZero() {
		g.longest = max(g.longest, r.wait)
	}
	g.pace.refused(now, r)
	g.breaker.refused(now, r)
}

// admitting reports whether the server has lately admitted calls amid its refusals.
func (g *gate) admitting() bool {
	now := g.lock()
	defer g.mu.Unlock()
	return g.breaker.admitting(now)
}

func (g *gate) hold(waitedForSlot bool) *hold {
	now := g.lock()
	defer g.mu.Unlock()
	if !g.breaker.holds(now, waitedForSlot) {
		return nil
	}
	return &hold{gate: g, until: g.breaker.until, lifted: g.breaker.tripped}
}

// await queues a call that has sat out wait, until it is its turn. It returns
// ErrPaced if that will not come before the deadline.
func (g *gate) await(ctx context.Context, wait time.Duration, deadline time.Time) error {
	wake := make(chan struct{}, 1)
	now := g.lock()
	defer g.mu.Unlock()
	g.need(now)
	g.queue = append(g.queue, wake)
	defer g.remove(wake)
	g.crowded = g.crowded || len(g.queue) >= crowd

	reviewed, servedThen := now, g.served
	for now.Before(deadline) {
		// A server that asks for long waits admits in bursts, so a review spans one.
		period := patience + g.longest
		if now.Sub(reviewed) >= period {
			recent := float64(g.served-servedThen) / now.Sub(reviewed).Seconds()
			if g.secondsToTurn(now, wake, recent) > deadline.Sub(now).Seconds() {
				return ErrPaced
			}
			reviewed, servedThen = now, g.served
		}

		next := earlier(reviewed.Add(period), deadline)
		if g.queue[0] == wake {
			due := g.due(now, wait)
			if !now.Before(due) {
				g.served++
				g.need(now)
				g.pace.leave(now, due)
				g.pace.rise(len(g.queue), wait)
				return nil
			}
			next = earlier(next, due)
		}

		g.mu.Unlock()
		err := sleepUntil(ctx, next, wake)
		now = g.lock()
		if err != nil {
			return err
		}
	}
	return ErrPaced
}

// secondsToTurn estimates a call's time in the queue, given the recent rate. It
// is hopeful, since it is worse to drop a call that could be reached than to
// keep one that cannot.
func (g *gate) secondsToTurn(now time.Time, wake chan struct{}, recent float64) float64 {
	rate := 1.25 * max(recent, g.pace.current(now))
	return float64(slices.Index(g.queue, wake)) / rate
}

// due returns when the call at the front may leave.
func (g *gate) due(now time.Time, wait time.Duration) time.Time {
	gap := g.pace.gap(now)
	if !g.crowded || g.breaker.admitting(now) {
		// Only a crowd that gets nowhere is slowed below the pace of a lone caller.
		gap = min(gap, wait)
	}
	return g.pace.left.Add(gap)
}

func (g *gate) remove(wake chan struct{}) {
	if place := slices.Index(g.queue, wake); place > 0 {
		g.queue = slices.Delete(g.queue, place, place+1)
		return
	}
	g.queue = g.queue[1:]
	g.wakeFront()
}

func (g *gate) wakeFront() {
	if len(g.queue) == 0 {
		return
	}
	select {
	case g.queue[0] <- struct{}{}:
	default:
	}
}
