package retry

import "time"

const (
	// reviewEvery is how often a gate looks at its whole queue.
	reviewEvery = 5 * time.Second
	// lastingGrowth is for how many reviews a queue must grow to show an overload,
	// rather than a burst that the server can work off.
	lastingGrowth = int(patience / reviewEvery)
)

// A trend is how a gate's queue has changed from one review to the next.
type trend struct {
	at     time.Time // of the latest review
	length int       // of the queue then
	served int       // the gate's count then
	shed   int       // the calls that overload has turned away since
	growth int       // the reviews that found growth, less those that found none
	tried  time.Time // when growth last made the pacer step aside
}

// overloaded reports whether more calls keep coming than any rate could serve.
func (g *gate) overloaded() bool { return g.trend.growth >= lastingGrowth && !g.pace.trial.aside }

// review notes whether the queue has grown, and sheds the calls that wait in vain.
func (g *gate) review(now time.Time) {
	t := &g.trend
	served := g.served - t.served
	// A queue that grows during an outage may yet be served quickly.
	serving := served > 0 && g.breaker.admits.at.After(t.at)
	long := len(g.queue) >= crowd || t.shed > 0
	// A fixed number of callers makes the length waver, so growth needs a margin.
	if serving && long && len(g.queue)+t.shed > t.length+served/20 {
		t.growth = min(t.growth+1, 2*lastingGrowth)
		// The queue may be growing only because it is too slow.
		if now.Sub(t.tried) > 2*patience && g.pace.judge() {
			t.tried = now
		}
	} else {
		t.growth = max(t.growth-1, 0)
	}

	kept := 0
	for _, w := range g.queue {
		if w.shed = w.shed || g.surplus(now, w, kept) || g.outOfReach(now, w, kept); w.shed {
			w.wake()
		} else {
			kept++
		}
	}
	t.at, t.length, t.served, t.shed = now, kept, g.served, 0
}

// surplus reports whether overload sheds the call at the given place. The queue
// keeps what it can serve within one more wait.
func (g *gate) surplus(now time.Time, w *waiter, place int) bool {
	return g.overloaded() && w.onlyRefused && float64(place) > max(1, g.pace.current(now)*w.wait.Seconds())
}

// outOfReach reports whether the queue is too slow to reach the given place in
// time. It is hopeful, since it is worse to drop a call that could be reached than
// to keep one that cannot.
func (g *gate) outOfReach(now time.Time, w *waiter, place int) bool {
	waited := now.Sub(w.joined)
	// A server that asks for long waits admits in bursts, so the estimate spans one.
	if waited < patience+g.longest {
		return false
	}
	rate := 1.25 * max(g.pace.current(now), float64(g.served-w.served)/waited.Seconds())
	return float64(place)/rate > w.deadline.Sub(now).Seconds()
}
