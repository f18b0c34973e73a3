package client

import "errors"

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
	return errors.Is(e.visibleCause(), target)
}

// As finds target in the cause.
func (e *Error) As(target any) bool {
	return errors.As(e.visibleCause(), target)
}

func (e *Error) visibleCause() error {
	o := &e.Outcome
	switch {
	case o.cause == nil:
		return nil
	case !o.Unknown || o.cause.printable && o.Code != codeSessionClosed:
		return o.cause.err
	}
	// The server's own answer is harmless, but for the numbers that go-sdk takes
	// for connection errors, and the one that it answers with a second call.
	if wire := wireError(o.cause.err); wire != nil && (wire.Code > -32000 || wire.Code < -32020) {
		return wire
	}
	return nil
}
