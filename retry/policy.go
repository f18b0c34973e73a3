package retry

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	defaultMaxAttempts = 5
	defaultInitialWait = time.Second
	defaultMaxWait     = 30 * time.Second
	defaultMaxElapsed  = 2 * time.Minute

	// jitter is the share by which a wait is randomized.
	jitter = 0.2
	// forever (36 years) stands in for any longer duration, so that sums of a
	// few durations cannot overflow.
	forever time.Duration = 1 << 60
)

// A Policy bounds one call and sets its schedule. A field that is zero or
// negative takes its default. It is a plain value, safe to copy and to read
// concurrently.
type Policy struct {
	// MaxAttempts counts the first attempt too, so 1 means no retry. Default 5.
	MaxAttempts int
	// InitialWait is the wait before the first retry. Each later wait doubles,
	// and all vary at random by a fifth either way. Default 1s.
	InitialWait time.Duration
	// MaxWait caps the schedule, but not a wait that the server asks for.
	// Default 30s.
	MaxWait time.Duration
	// MaxElapsed is the time after which no attempt starts. It includes time
	// spent queuing, and does not interrupt an attempt. Default 2m.
	MaxElapsed time.Duration
}

func (p Policy) maxAttempts() int {
	if p.MaxAttempts <= 0 {
		return defaultMaxAttempts
	}
	return p.MaxAttempts
}

func (p Policy) initialWait() time.Duration {
	return min(durationOr(p.InitialWait, defaultInitialWait), p.maxWait())
}

func (p Policy) maxWait() time.Duration    { return durationOr(p.MaxWait, defaultMaxWait) }
func (p Policy) maxElapsed() time.Duration { return durationOr(p.MaxElapsed, defaultMaxElapsed) }

// Wait returns the wait after the given number of attempts, counted from 1. It
// varies at random, and knows nothing of a server's wait or of a [Pacer].
func (p Policy) Wait(attempts int) time.Duration {
	doubled := min(math.Ldexp(float64(p.initialWait()), attempts-1), float64(p.maxWait()))
	return min(time.Duration(doubled*(1-jitter+2*jitter*rand.Float64())), p.maxWait())
}

func durationOr(d, fallback time.Duration) time.Duration {
	if d <= 0 {
		return fallback
	}
	return min(d, forever)
}

// jitterUp adds jitter to floor, keeping below ceiling. A floor with no room
// above it comes back unchanged.
func jitterUp(floor, ceiling time.Duration) time.Duration {
	if floor <= 0 || floor >= ceiling {
		return floor
	}
	room := min(jitter*float64(floor), float64(ceiling-floor))
	return floor + time.Duration(rand.Float64()*room)
}
