package retry

// Cuts have been futile when they have divided the rate by slideFactor, over at
// least slideAttempts, and fewer than one attempt in slideLoss was refused. A
// server that really could take so much less would have refused most.
const (
	slideFactor   = 3
	slideAttempts = 100
	slideLoss     = 4
)

// A slide watches for cut following cut to no effect, as happens when random
// refusals are too frequent for the meter's credit. Unchecked, they would wear
// the rate down to nothing.
type slide struct {
	summit float64 // the rate from which the cuts have come down
	from   mark
}

// follow notes a cut to rate, and reports whether the cuts since summit have
// been futile.
func (s *slide) follow(rate float64, at mark) (summit float64, futile bool) {
	summit = s.summit
	sent, lost := at.number-s.from.number, at.lost-s.from.lost
	switch {
	case rate >= summit:
		*s = slide{rate, at}
	case rate*slideFactor >= summit || sent < slideAttempts:
		// Too early to tell.
	case lost*slideLoss < sent:
		s.from, futile = at, true
	default:
		*s = slide{rate, at}
	}
	return summit, futile
}
