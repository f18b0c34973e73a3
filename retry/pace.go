package retry

import (
	"math"
	"time"
)

const (
	// startRate, in calls a second, is for a server that has been seen to admit
	// fewer. A handful of calls barely notices it, and it wastes few on an outage.
	startRate = 8
	// crawl is a rate that is slow for any server: just under a call a second.
	crawl = 0.9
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
	// admitted makes room for: as many as a call has by default. New calls then
	// cannot starve the queue.
	freshWeight = defaultMaxAttempts - 1
)

// A pace is the rate at which a queue drains. It has no lock and no clock.
//
// The rate rises as calls leave, and a refusal cuts it, though never below what
// the server is admitting. If cuts do not stop the refusals, a [trial] decides
// whether to step aside: to undo them and make no more.
type pace struct {
	rate     float64       // in calls a second
	admits   meter         // the floor of the rate
	peak     float64       // the most that the floor has been
	early    int64         // the calls admitted before any left the queue
	left     time.Time     // when the latest call left the queue
	cutAt    time.Time     // when the rate was last cut
	futile   int           // the cuts in a row that were made far below the peak
	calm     float64       // the rounds since a queued call was refused
	reaction time.Duration // how long a refusal takes to arrive
	trial    trial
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
func (p *pace) leave(now, due time.Time) {
	if p.left.IsZero() {
		// The calls so far were not paced, so they are what pacing has to beat.
		p.peak = float64(max(1, p.early))
		p.trial.since.sent += float64(p.early)
		p.trial.next()
	}
	p.trial.sent()
	p.rate = p.current(now)
	// Timers fire a millisecond or so late, which would cap the rate, so the next
	// gap makes up for a little lateness.
	p.left = later(due, now.Add(-5*time.Millisecond))
}

// rise raises the rate as a call leaves. The backlog is the calls in the queue,
// and wait is what another refusal would cost one of them.
func (p *pace) rise(backlog int, wait time.Duration) {
	// A round is also at least two calls, since a rate shows only in calls.
	step := 1 / max(2, p.rate*8*max(p.reaction, minReaction).Seconds())
	switch {
	case p.trial.aside && backlog == 1:
		// Nobody is waiting, so the rate is high enough.
	case p.trial.aside || p.cutAt.IsZero():
		p.rate *= math.Exp2(step * topSpeed)
	case float64(backlog)/p.rate < 2*wait.Seconds():
		// Near the end of a backlog, a refusal costs more time than speed can save.
	default:
		p.calm += step
		p.rate *= math.Exp2(step * min(p.calm*p.calm, topSpeed))
	}
}

// admitted takes a final answer. While the server is overloaded, retries only
// take the place of new calls, so no extra room is made for them, and a peak that
// counted such room is forgotten.
func (p *pace) admitted(now time.Time, a attempt, overloaded bool) {
	if p.left.IsZero() {
		p.early++
		return
	}
	// A pause in which a crowd could have been served was an outage or the rest
	// of a window. Its refusals said nothing about the rate, so undo their cuts.
	if before := p.admits.count; before*now.Sub(p.admits.at).Seconds() > crowd {
		p.rate = max(p.rate, before)
	}
	weight := 1.0
	if !a.queued {
		p.trial.sent()
		if !overloaded {
			weight = freshWeight
		}
	}
	p.admits.add(now, weight)
	if overloaded || p.admits.count > p.peak {
		p.peak = p.admits.count
	}
}

func (p *pace) refused(now time.Time, r refusal) {
	// Nobody was counting before the first refusal, so it brings its own count.
	p.early = max(p.early, r.admittedMeanwhile)
	p.reaction = now.Sub(r.sent)
	p.trial.since.refused++
	if !r.queued {
		p.trial.sent()
		return // it was not sent at this rate
	}
	p.calm = 0
	if p.trial.aside && p.trial.disproved() {
		admitted := p.admits.perSecond(now)
		p.rate, p.peak = min(p.rate, admitted/p.trial.before.share()), max(1, admitted)
		p.trial = trial{before: p.trial.before}
	}
	if p.trial.aside || now.Sub(p.cutAt) < max(p.reaction, minReaction) {
		return
	}
	p.rate, p.cutAt = cut*p.rate, now

	// A limit on the rate would not go on refusing calls that come this slowly.
	p.futile++
	if p.current(now) > max(crawl, p.peak/2) {
		p.futile = 0
	}
	if p.futile >= 3 {
		p.judge()
	}
}

// judge asks the trial whether to step aside, and reports whether it did. The rate
// then becomes what it takes to have as many calls admitted as at the peak.
func (p *pace) judge() bool {
	if !p.trial.judge() {
		return false
	}
	p.rate, p.futile = max(p.rate, p.peak/p.trial.before.share()), 0
	return true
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
