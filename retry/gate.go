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
	queue   []*waiter
	served  int           // counts the calls that have had their turn
	crowded bool          // whether the queue has held a crowd
	needed  time.Time     // the latest time at which a refused call was or is due
	longest time.Duration // of the waits that refused calls have sat out
	pace    pace
	breaker breaker
	trend   trend
}

// A hold keeps a first attempt back. Afterwards the call queues at the gate.
type hold struct {
	gate   *gate
	until  time.Time
	lifted <-chan struct{} // closed if the hold ends sooner
}

// lock locks the gate, brings it up to date, and returns the time.
func (g *gate) lock() time.Time {
	g.mu.Lock()
	now := time.Now()
	idle := len(g.queue) == 0 && now.Sub(g.needed) > patience
	if idle && !g.breaker.holding(now) {
		g.breaker.reset()
		g.crowded, g.longest = false, 0
		g.pace, g.breaker, g.trend = pace{}, breaker{}, trend{}
		g.active.Store(false)
	}
	if now.Sub(g.trend.at) >= reviewEvery {
		g.review(now)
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
	g.pace.admitted(now, a, g.overloaded())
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

// longestWait caps a refused call's own wait. While the server is admitting calls
// the queue does the backing off, and longer waits would leave the server idle.
// Other clients may be crowding the server, though, so a call's last try keeps
// its distance, unless that is known to be of no use.
func (g *gate) longestWait(first, distance time.Duration) time.Duration {
	now := g.lock()
	defer g.mu.Unlock()
	switch {
	case !g.breaker.admitting(now):
		return forever
	case g.pace.trial.aside, g.overloaded():
		return first
	default:
		return max(first, distance)
	}
}

func (g *gate) hold(waitedForSlot bool) *hold {
	now := g.lock()
	defer g.mu.Unlock()
	if !g.breaker.holds(now, waitedForSlot) {
		return nil
	}
	return &hold{gate: g, until: g.breaker.until, lifted: g.breaker.tripped}
}

// await queues a call until it is its turn. It returns ErrPaced if the call is
// shed, or if its turn does not come before its deadline.
func (g *gate) await(ctx context.Context, w *waiter) error {
	now := g.lock()
	defer g.mu.Unlock()
	g.need(now)
	if g.surplus(now, w, len(g.queue)) {
		g.trend.shed++
		return ErrPaced
	}
	w.woken, w.joined, w.served = make(chan struct{}, 1), now, g.served
	g.queue = append(g.queue, w)
	defer g.remove(w)
	g.crowded = g.crowded || len(g.queue) >= crowd

	for !w.shed && now.Before(w.deadline) {
		next := w.deadline
		if g.queue[0] == w {
			due := g.due(now, w.wait)
			if !now.Before(due) {
				g.served++
				g.need(now)
				g.pace.leave(now, due)
				g.pace.rise(len(g.queue), w.wait)
				return nil
			}
			next = earlier(next, earlier(due, g.trend.at.Add(reviewEvery)))
		}

		g.mu.Unlock()
		err := sleepUntil(ctx, next, w.woken)
		now = g.lock()
		if err != nil {
			return err
		}
	}
	return ErrPaced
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

func (g *gate) remove(w *waiter) {
	if place := slices.Index(g.queue, w); place > 0 {
		g.queue = slices.Delete(g.queue, place, place+1)
		return
	}
	g.queue = g.queue[1:]
	g.wakeFront()
}

func (g *gate) wakeFront() {
	if len(g.queue) > 0 {
		g.queue[0].wake()
	}
}

// A waiter is a call in a gate's queue.
type waiter struct {
	wait     time.Duration // that it has sat out
	deadline time.Time
	// onlyRefused is false for a call that may have run. Its next attempt could
	// settle that, so overload does not shed it.
	onlyRefused bool

	joined time.Time
	served int // the gate's count when it joined
	shed   bool
	woken  chan struct{}
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}
