package retry

import "time"

const (
	// maxPause keeps one absurd wait from closing a lane for good.
	maxPause = time.Hour
	// timerSlack is how late a timer may fire and still cost the queue nothing.
	timerSlack = time.Millisecond
)

// A pace decides when a gate's callers may go. It starts with a pause, then
// spaces attempts evenly at a rate that rises with each caller who had to
// queue and falls when the server refuses.
//
// It needs no word of successes: an attempt counts as admitted until it is
// refused, so a slow tool does not slow the learning. It reads no clock, and
// its gate's lock guards it.
type pace struct {
	resume time.Time     // the end of the latest pause
	next   time.Time     // when the next attempt may go; never before resume
	newest time.Time     // when the youngest call to come here began
	wait   time.Duration // what the latest refusal asked for
	cost   time.Duration // the longest wait that a refusal has cost its caller
	delay  time.Duration // how long the latest refusal took to arrive

	backlog int   // calls refused before the first attempt was let go
	sent    int64 // attempts so far
	slowed  int64 // sent, as it stood at the latest pause or cut
	stalled bool  // whether that was a pause, or a cut with nothing admitted since the last

	search search
	meter  meter
	slide  slide
}

// A refusal is a Throttled or Overloaded answer.
type refusal struct {
	number int64 // of the attempt at this gate; zero if it did not pass the gate
	sent   time.Time
	wait   time.Duration // for which to pause
	cost   time.Duration // that the refused caller will wait, roughly
}

// due returns when a caller who has made so many attempts may go. One who is
// running out of them gets extra room, so as not to be the one who probes.
func (p *pace) due(attempts int) time.Time {
	if attempts < 3 || !p.search.started() {
		return p.next
	}
	return p.next.Add(time.Duration(min(attempts-2, 2)) * p.search.interval())
}

// take uses up a turn for c, if one is due, with so many callers in the queue.
func (p *pace) take(now time.Time, c caller, queued int) bool {
	due := p.due(c.attempts)
	if now.Before(due) {
		return false
	}
	if !p.search.started() {
		p.search.start(max(queued, p.backlog), p.scale())
	}
	p.next = later(due, now.Add(-timerSlack)).Add(p.search.interval())

	switch {
	case queued == 0:
		// The rate holds nobody back, so nothing is learnt about a higher one.
	case p.nearlyDone(now, c, queued):
		p.search.hold()
	default:
		p.search.raise(p.scale())
	}
	return true
}

// nearlyDone reports whether the queue will be gone before a refused caller
// could come back. Probing for a higher rate would then only delay the end.
func (p *pace) nearlyDone(now time.Time, c caller, queued int) bool {
	away := p.cost
	if p.search.confirmed {
		// With little left to find, even c's own longer wait is not worth risking.
		away = pacedWait(away, c.attempts+1)
	}
	return now.Sub(p.newest) > p.unit() && float64(queued) < p.search.proven()*away.Seconds()*(1+jitter)
}

// send counts an attempt and returns its number.
func (p *pace) send() int64 {
	p.sent++
	return p.sent
}

// stale reports whether an attempt left before the latest pause or cut, so that
// its answer says nothing of the present rate.
func (p *pace) stale(number int64) bool { return number <= p.slowed }

// refused responds to a refusal, and reports whether it slowed the pace.
func (p *pace) refused(now time.Time, r refusal) bool {
	p.wait, p.delay = min(r.wait, maxPause), now.Sub(r.sent)
	// A much longer wait than any before is news, such as a spent daily quota.
	mustPause := now.Before(p.resume) || p.wait > 2*p.cost
	p.cost = max(p.cost, min(r.cost, maxPause))

	if !p.search.started() {
		p.backlog++
		p.meter.start(r.sent)
		p.pause(now)
		return true
	}
	tolerable := r.number == 0 || p.meter.refused(r, p.stale(r.number))

	switch {
	case mustPause:
		p.pause(now)
	case r.number != 0 && p.stale(r.number):
		p.search.revise(p.meter.admitted(), p.minRate())
		return false
	case tolerable:
		return false
	case r.number == p.slowed+1 && p.stalled:
		p.pause(now) // the server is admitting nothing
	default:
		p.stalled = r.number == p.slowed+1
		p.cut(now)
	}
	return true
}

func (p *pace) cut(now time.Time) {
	p.search.cut(p.meter.admitted(), p.minRate())
	if summit, futile := p.slide.follow(p.search.estimate, p.meter.last); futile {
		p.search.restore(summit)
		p.meter.tolerate()
	}
	p.next = later(p.next, now.Add(p.search.interval()))
	p.slowed = p.sent
	p.meter.slowed()
}

func (p *pace) pause(now time.Time) {
	p.resume = later(p.resume, now.Add(p.wait))
	p.next = later(p.next, p.resume)
	p.slowed = p.sent
	p.meter.slowed()
	p.stalled = true
	p.search.settle()
}

// unit is the time in which the rate should adapt: a second, or less if callers
// and server deal in shorter waits.
func (p *pace) unit() time.Duration { return min(max(p.cost, time.Millisecond), time.Second) }

func (p *pace) scale() scale {
	unit := p.unit().Seconds()
	// Only refusals measure the delay, so one slow refusal must not slow the
	// search for good.
	return scale{unit: unit, delay: min(max(p.delay.Seconds(), unit/1000), unit)}
}

// minRate is one attempt for each of the server's waits, and at least one a minute.
func (p *pace) minRate() float64 { return 1 / min(max(p.wait, p.unit()), time.Minute).Seconds() }

// linger is how long the gate must go unneeded before it retires.
func (p *pace) linger() time.Duration {
	idle := max(p.unit(), min(p.delay, time.Minute))
	if p.search.started() {
		idle = max(idle, p.search.interval())
	}
	return 5 * idle
}
