package client

import (
	"errors"

	"github.com/mcpretry/mcpretry/internal/delivery"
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
	return errors.Is(e.visibleCause(), target)
}

// As finds target in the cause.
func (e *Error) As(target any) bool {
	return errors.As(e.visibleCause(), target)
}

func (e *Error) visibleCause() error {
	o := &e.Outcome
	// The one printable cause that is go-sdk's is that of a closed session.
	isOurs := o.more().printable && o.Code != CodeSessionClosed
	if !o.Unknown || isOurs {
		return o.Cause()
	}
	if wire := delivery.WireError(o.Cause()); wire != nil && !invitesResend(wire.Code) {
		return wire
	}
	return nil
}

// invitesResend reports whether go-sdk takes a JSON-RPC number for a connection error, or
// answers it with a second call.
func invitesResend(number int64) bool { return -32020 <= number && number <= -32000 }
