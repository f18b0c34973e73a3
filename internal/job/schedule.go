package job

import (
	"time"

	"github.com/mcpretry/mcpretry/retry"
)

const (
	// Whatever a server asks for is held within these bounds.
	minInterval = 100 * time.Millisecond
	maxInterval = time.Hour

	// Left to itself, the client waits a share of the time that the job has taken, so that it
	// sees the end of a short job soon and does not pester the server about a long one.
	firstInterval  = 500 * time.Millisecond
	steadyInterval = 30 * time.Second
	elapsedShare   = 4
)

// pollAfter converts a server's number of units to a bounded time, or to 0 if it gave none.
func pollAfter(count float64, unit time.Duration) time.Duration {
	if count > 0 {
		return time.Duration(min(max(count*float64(unit), float64(minInterval)), float64(maxInterval)))
	}
	return 0
}

// A Schedule spaces the polls of one job.
type Schedule struct {
	// Interval is the time between polls until the server names one. Zero lets it grow.
	Interval time.Duration
	// Retry sets the wait after a poll that failed.
	Retry retry.Policy

	waited   time.Duration
	failures int // in a row
}

// AfterStatus returns the wait after a poll that was answered.
func (s *Schedule) AfterStatus(status Status) time.Duration {
	if status.PollAfter > 0 {
		s.Interval = status.PollAfter
	}
	s.failures = 0
	wait := s.Interval
	if wait == 0 {
		wait = min(max(s.waited/elapsedShare, firstInterval), steadyInterval)
	}
	s.waited += wait
	return wait
}

// AfterFailure returns the wait after a poll that failed, where the server asked for a wait
// of at least asked.
func (s *Schedule) AfterFailure(asked time.Duration) time.Duration {
	s.failures++
	return max(s.Retry.Wait(s.failures), min(asked, maxInterval), s.Interval, minInterval)
}
