package retry

import (
	"math"
	"time"
)

const (
	// startRate, in calls a second, is for a server that has been seen to admit
	// fewer. A handful of calls barely notices it, and it wastes few on an outage.
	startRate = 8
	// cut is what a refusal leaves of the rate. It undoes the worst overshoot
	// in one step, and leaves room for other clients of the same server.
	cut = 2.0 / 3
	// minReaction is the least time in which a change of rate is taken to show.
	// Without it, the run of refusals at the end of a fixed window would cut the
	// rate to nothing.
	minReaction = time.Second / 4
	// topSpeed is the most doublings in a round of eight reactions. The rate thus
	// overshoots by less than a third before a refusal can say so.
	topSpeed = 3
	// freshWeight is how many retries a call that went straight out and was
	// admitted makes room for: as many as a call has by default. The queue then
	// keeps up with a server that refuses at random, where slowing cannot help.
	freshWeight = defaultMaxAttempts - 1
)

// A pace is the rate at which a queue drains. It has no lock and no clock.
type pace struct {
	rate     float64       // in calls a second
	admits   meter         // the floor of the rate
	early    int64         // the calls admitted before any left the queue
	left     time.Time     // when the latest call left the queue
	cutAt    time.Time     // when the rate was last cut
	calm     float64       // the rounds since a queued call was refused
	reaction time.Duration // how long a refusal takes to arrive
}

// current returns the rate now. Its last floor lets a queue that has stalled
// notice a recovery before its calls lose patience.
func (p *pace) current(now time.Time) float64 {
	if p.left.IsZero() {
		return float64(max(startRate, p.early))
	}
	return max(p.rate, p.admits.perSecond(now), 1/patience.Seconds())
}

// gap returns the time to keep between two calls.
func (p *pace) gap(now time.Time) time.Duration {
	return time.Duration(float64(time.Second) / p.current(now))
}

// leave notes that a call which was due at the given time leaves the queue.
// Timers fire a millisecond or so late, which would cap the rate, so the next
// gap makes up for a little lateness.
func (p *pace) leave(now, due time.Time) {
	p.rate = p.current(now)
	p.left = later(due, now.Add(-5*time.Millisecond))
}

// rise raises the rate as a call leaves. The backlog is the calls in the queue,
// and wait is what another refusal would cost one of them.
func (p *pace) rise(backlog int, wait time.Duration) {
	// A round is also at least two calls, since a rate shows only in calls.
	step := 1 / max(2, p.rate*8*max(p.reaction, minReaction).Seconds())
	if p.cutAt.IsZero() {
		p.rate *= math.Exp2(step * topSpeed)
		return
	}
	// Near the end of a backlog, a refusal costs more time than speed can save.
	if float64(backlog)/p.rate < 2*wait.Seconds() {
		return
	}
	p.calm += step
	p.rate *= math.Exp2(step * min(p.calm*p.calm, topSpeed))
}

func (p *pace) admitted(now time.Time, a attempt) {
	// A pause in which a crowd could have been served was an outage or the rest
	// of a window. Its refusals said nothing about the rate, so undo their cuts.
	if before := p.admits.count; before*now.Sub(p.admits.at).Seconds() > crowd {
		p.rate = max(p.rate, before)
	}
	switch {
	case p.left.IsZero():
		p.early++
	case a.queued:
		p.admits.add(now, 1)
	default:
		p.admits.add(now, freshWeight)
	}
}

func (p *pace) refused(now time.Time, r refusal) {
	// Nobody was counting before the first refusal, so it brings its own count.
	p.early = max(p.early, r.admittedMeanwhile)
	p.reaction = now.Sub(r.sent)
	if !r.queued {
		return // it was not sent at this rate
	}
	p.calm = 0
	if now.Sub(p.cutAt) >= max(p.reaction, minReaction) {
		p.rate, p.cutAt = cut*p.rate, now
	}
}

// A meter counts events, and forgets them over about a second.
type meter struct {
	count float64
	at    time.Time // of the latest event
}

func (m *meter) perSecond(now time.Time) float64 {
	return m.count * math.Exp(-now.Sub(m.at).Seconds())
}

func (m *meter) add(now time.Time, n float64) {
	m.count, m.at = m.perSecond(now)+n, now
}
