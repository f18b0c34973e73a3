package retry

import "math"

const (
	// fewRefusals is the least that a stretch must hold to be judged at all.
	fewRefusals = 6
	// leastShare is the least share admitted that is told from an outage.
	leastShare = 0.03
	// memory is how many admissions a trial looks back on, so that it notices a
	// change however long it has run.
	memory = 100
)

// A trial finds out whether a server's limit is a rate. If it is, the share of
// calls that is admitted rises as they slow down, and falls as they speed up. If
// the share stays the same, slowing down only makes calls late.
type trial struct {
	before, since tally // two stretches of calls, one after the other
	aside         bool  // whether the pacer has stepped aside
}

// next begins a new stretch.
func (t *trial) next() { t.before, t.since = t.since, tally{} }

// judge steps aside if the two stretches fared alike, and reports whether it did.
func (t *trial) judge() bool {
	both, shortfall := t.before.plus(t.since), t.since.shortfall(t.before)
	// Weaker signs that pacing helps are heeded, since a limit that is shared
	// with other clients gives no strong ones.
	alike := -1.25 < shortfall && shortfall < 2
	switch {
	case t.aside, t.since.refused < fewRefusals:
		return false
	case alike && both.share() > leastShare:
		*t = trial{before: both, aside: true}
	case t.since.refused >= crowd:
		t.next()
	}
	return t.aside
}

// disproved reports whether calls have fared worse since the pacer stepped aside.
// It is asked at every refusal, so it wants more evidence than judge does.
func (t *trial) disproved() bool { return t.since.shortfall(t.before) > 3 }

func (t *trial) sent() {
	t.since.sent++
	if t.aside && t.since.sent*t.before.share() > memory {
		t.since = tally{t.since.sent / 2, t.since.refused / 2}
	}
}

// A tally counts attempts. One that is not refused counts as admitted from the
// moment it is sent, since a success can take far longer than a refusal.
type tally struct{ sent, refused float64 }

func (t tally) plus(u tally) tally { return tally{t.sent + u.sent, t.refused + u.refused} }

// share returns the share that was admitted.
func (t tally) share() float64 { return max(0, 1-t.refused/t.sent) }

// shortfall returns by how many standard errors t's share is below u's: the
// two-proportion z-test. Without evidence it is NaN, which fails every comparison.
func (t tally) shortfall(u tally) float64 {
	share := t.plus(u).share()
	return (u.share() - t.share()) / math.Sqrt(share*(1-share)*(1/t.sent+1/u.sent))
}
