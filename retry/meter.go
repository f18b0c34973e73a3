package retry

import "time"

// Some servers refuse now and then whatever the load, and slowing down for that
// would only waste capacity. Refusals from overload come ever closer together as
// the rate rises; random ones keep leaving long clean runs. So clean runs earn
// credit, and a refusal that credit pays for is tolerated.
const (
	shortRun       = 8  // attempts; a run this short earns nothing
	runPerCredit   = 10 // further attempts
	maxCredit      = 20
	creditAfterCut = 1 // the most that a run can earn if slowing down explains it
)

// A mark is a refused attempt, as a point from which to measure.
type mark struct {
	sent   time.Time
	number int64
	lost   int64 // refusals up to and including this one
}

// A meter reads two things from the pattern of refusals: the rate that the
// server admits, and whether a refusal is mere noise.
type meter struct {
	last        mark // the latest attempt known to be refused
	before, end mark // the refusals on either side of the latest clean run
	credit      float64
	justSlowed  bool
}

// start measures from a refusal that came before any attempt was paced.
func (m *meter) start(sent time.Time) { m.last = mark{sent: sent} }

// slowed notes a pause or a cut.
func (m *meter) slowed() { m.justSlowed = true }

// tolerate grants full credit.
func (m *meter) tolerate() { m.credit = maxCredit }

// refused counts a refusal, and reports whether to tolerate it. A stale one
// only adds to the measurement.
func (m *meter) refused(r refusal, stale bool) bool {
	previous := m.last
	m.last.lost++
	if r.number > previous.number { // answers can overtake each other
		m.last.sent, m.last.number = r.sent, r.number
	}
	if stale {
		return false
	}

	earned := float64(max(0, r.number-previous.number-shortRun)) / runPerCredit
	if m.justSlowed || earned > creditAfterCut {
		m.before, m.end = previous, m.last
	}
	if m.justSlowed {
		earned, m.justSlowed = min(earned, creditAfterCut), false
	}
	m.credit = min(m.credit+earned, maxCredit)
	if m.credit < 1 {
		return false
	}
	m.credit--
	return true
}

// admitted returns the attempts per second that the server admits.
//
// At each refusal the server had nothing to spare, so what it admitted between
// two of them is its rate, or less if it stood idle in between. Of two such
// measurements the higher is therefore the better.
func (m *meter) admitted() float64 { return max(m.since(m.before), m.since(m.end)) }

func (m *meter) since(from mark) float64 {
	span := m.last.sent.Sub(from.sent).Seconds()
	if span <= 0 {
		return 0
	}
	count := (m.last.number - from.number) - (m.last.lost - from.lost)
	// The server may have had part of an attempt's allowance saved at the start.
	return (float64(count) - 0.5) / span
}
