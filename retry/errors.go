package retry

import "errors"

// The reasons, besides the context's own error, for which a call gives up.
var (
	// ErrAttempts means that [Policy.MaxAttempts] attempts were made.
	ErrAttempts = errors.New("retry: out of attempts")
	// ErrDeadline means that the next attempt could not start within
	// [Policy.MaxElapsed], or before the context's deadline. With a [Pacer], it
	// must start early enough for a typical answer to meet that deadline.
	ErrDeadline = errors.New("retry: out of time")
	// ErrBudget means that the [Budget] had no retry left for a fault.
	ErrBudget = errors.New("retry: budget spent")
	// ErrPaced means that the [Pacer] could not let the call go in time, or shed
	// it under lasting overload, because the server is throttling.
	ErrPaced = errors.New("retry: held back while the server is throttling")
)
