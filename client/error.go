package client

import (
	"errors"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
)

// An Error is a call that did not succeed. Its text is safe to log.
//
// [errors.Is] finds [Outcome.GaveUp] in it. Both Is and [errors.As] also see
// [Outcome.Cause], except for a connection error when [Outcome.Unknown] is set:
// some frameworks send a call again when they find io.EOF or one of go-sdk's.
type Error struct {
	Outcome Outcome
}

// Error returns the outcome on one line.
func (e *Error) Error() string {
	return "mcpretry: " + e.Outcome.String()
}

// Unwrap returns the reason for giving up, if any. The cause is kept out of the
// chain, which error reporters print link by link.
func (e *Error) Unwrap() error {
	return e.Outcome.GaveUp
}

// Is reports whether the cause matches target.
func (e *Error) Is(target error) bool {
	return errors.Is(e.Outcome.inEngine().VisibleCause(), target)
}

// As finds target in the cause.
func (e *Error) As(target any) bool {
	return errors.As(e.Outcome.inEngine().VisibleCause(), target)
}

func newError(failure engine.Outcome) error { return outcomeOf(failure).Err() }

// errorOf returns the error for a request that was never sent.
func errorOf(failure *delivery.Report) error { return newError(engine.Unsent(failure)) }
