package client

import (
	"context"
	"errors"

	"github.com/mcpretry/mcpretry/classify"
)

// The codes that the client gives where the server gave none. They are listed
// for users in docs/retries.md.
const (
	codeAlreadyDone       = "already_done"
	codeBadResponse       = "bad_response"
	codeCanceled          = "canceled"
	codeClientClosed      = "client_closed"
	codeConnectFailed     = "connect_failed"
	codeConnectionLost    = "connection_lost"
	codeInputRequired     = "input_required"
	codeInputUnavailable  = "input_unavailable"
	codeInvalidArguments  = "invalid_arguments"
	codeInvalidOperation  = "invalid_operation"
	codeJournalFailed     = "journal_failed"
	codeLoadShedding      = "load_shedding"
	codeNoSession         = "no_session"
	codeOperationConflict = "operation_conflict"
	codeOperationInDoubt  = "operation_in_doubt"
	codePaced             = "paced"
	codeRepeatedCall      = "repeated_call"
	codeSessionClosed     = "session_closed"
	codeTimeout           = "timeout"
	codeUnsafeResend      = "unsafe_resend"
	codeUntrustedServer   = "untrusted_server"
)

// ErrClosed is the reason that a call ends with when its client is closed.
var ErrClosed = errors.New("the client is closed")

var (
	errNilSession    = errors.New("the session is nil")
	errNilDial       = errors.New("the dial function is nil")
	errNotSDKSession = errors.New("the client does not wrap an *mcp.ClientSession")
	errRepeatedCall  = errors.New("the same call has failed 3 times in this run")
	errUnsafeResend  = errors.New("the tool is no longer safe to send again")
)

// ownError is a stop for a reason in this module's own words, which unlike a
// server's or a transport's are safe to print.
func ownError(code string, reason error) *Error {
	return &Error{Outcome{
		Verdict: classify.Verdict{Class: classify.Stop, Code: code},
		cause:   &cause{err: reason, printable: true},
	}}
}

// canceled is the stop for a context that ended before a send.
func canceled(ctx context.Context) *Error {
	return &Error{Outcome{Verdict: classify.Verdict{Class: classify.Stop, Code: codeCanceled}, GaveUp: endReason(ctx)}}
}

func closed() *Error {
	return &Error{Outcome{Verdict: classify.Verdict{Class: classify.Stop, Code: codeClientClosed}, GaveUp: ErrClosed}}
}

// endReason says why ctx ended. A cause of the caller's own may hold anything,
// so it is left out.
func endReason(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrClosed) {
		return ErrClosed
	}
	return ctx.Err()
}

func loadShedding() classify.Verdict {
	return classify.Verdict{Class: classify.RetrySameCall, Code: codeLoadShedding, Throttle: true}
}
