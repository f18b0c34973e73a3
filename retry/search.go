package retry

import (
	"math"
	"time"
)

// These values come from simulating the herds in this package's tests, where
// they trade requests refused against capacity left idle.
const (
	// The first rate is the highest of three: a few attempts per unit of time,
	// a rate that clears the backlog in so many seconds, and one that puts a
	// small share of the backlog at risk before the first refusal can arrive.
	startPerUnit = 4.0
	startSeconds = 10.0
	startRisk    = 0.007

	// A round is the step of growth. It lasts so many attempts or so many units
	// of time, whichever comes first, but long enough for refusals to arrive.
	roundAttempts = 80.0
	roundUnits    = 1.5
	roundDelays   = 3.0

	// The gain is the logarithm of the factor by which the rate grows in a round.
	startGain  = 0.6
	minGain    = 0.02
	cutGain    = 0.15 // after a cut, unless the measurement inspires trust
	maxGain    = 1.2
	gainGrowth = 4.0 // factor per round without a cut

	// Whatever the gain, a round adds this many attempts per unit of time. Added
	// growth is what evens out the shares of clients that compete for a server.
	roundStep = 1.0
	maxRaise  = 1.5 // factor per attempt
	maxRate   = 1e9

	// A cut goes to just under the measured rate. Since a short measurement can
	// be far too low, it keeps a share of the rate refused and of the last estimate.
	headroom     = 0.98
	keepRefused  = 0.1
	keepPrevious = 0.75

	// Two rates agree if they differ by less than about this share.
	agreement = 0.02
)

// A scale is the pair of times, in seconds, to which a search fits its speed.
type scale struct {
	unit  float64 // see pace.unit
	delay float64 // between an attempt and its refusal
}

// A search looks for the highest rate that the server admits. Much as in TCP's
// CUBIC, it dwells near the rate last measured and then leaves it ever faster.
type search struct {
	rate      float64 // attempts per second; zero until started
	gain      float64
	base      float64 // the rate that the latest cut went to; zero before any
	estimate  float64 // of the server's rate, at the latest cut
	previous  float64 // the estimate before that
	refused   float64 // the rate that the latest cut came from; zero once settled
	confirmed bool    // whether the latest measurement agreed with previous
}

func (s *search) started() bool { return s.rate > 0 }

func (s *search) interval() time.Duration { return time.Duration(float64(time.Second) / s.rate) }

func (s *search) start(backlog int, sc scale) {
	n := float64(backlog)
	s.rate = min(max(startPerUnit/sc.unit, n/startSeconds, n*startRisk/sc.delay), maxRate)
	s.gain = startGain
}

// raise grows the rate by one attempt's share of a round.
func (s *search) raise(sc scale) {
	interval := 1 / s.rate
	share := max(1/roundAttempts, interval/(roundUnits*sc.unit))
	share = min(share, interval/(roundDelays*sc.delay), 1)

	raised := max(s.rate*math.Exp(s.gain*share), s.rate+share*roundStep/sc.unit)
	s.rate = min(raised, s.rate*maxRaise, maxRate)
	if s.base > 0 {
		s.gain = min(s.gain*math.Pow(gainGrowth, share), maxGain)
	}
}

// proven returns the rate that is least likely to be refused.
func (s *search) proven() float64 {
	if s.base > 0 {
		return s.base
	}
	return s.rate
}

// hold stops probing.
func (s *search) hold() { s.rate = s.proven() }

// cut lowers the rate to what the server was measured to admit.
func (s *search) cut(admitted, floor float64) {
	s.refused, s.previous = s.rate, s.estimate
	s.revise(admitted, floor)
}

// revise makes the latest cut again with a better measurement, as the attempts
// that were then in flight come back.
func (s *search) revise(admitted, floor float64) {
	if s.refused == 0 {
		return
	}
	measured := min(max(admitted, 0), s.refused) * headroom
	s.estimate = max(measured, s.previous*keepPrevious, floor)
	s.base = max(s.estimate, s.refused*keepRefused)
	s.rate = s.base

	s.gain = cutGain
	if s.previous > 0 {
		// The closer a measurement is to the last estimate, the longer it is trusted.
		disagreement := math.Abs(math.Log(measured / s.previous))
		s.gain = min(max(disagreement/2, minGain), cutGain)
		s.confirmed = disagreement < agreement
	}
}

// restore undoes cuts, going back to an earlier base.
func (s *search) restore(base float64) {
	*s = search{rate: base, base: base, estimate: base, gain: cutGain}
}

// settle ends the revision of the latest cut.
func (s *search) settle() { s.refused = 0 }
