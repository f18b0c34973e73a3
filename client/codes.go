package client

import (
	"errors"

	"github.com/mcpretry/mcpretry/internal/delivery"
)

// The codes that the client gives where the server gave none. They appear in
// [Outcome].Code, and each is its name in snake case: CodeConnectFailed is "connect_failed".
const (
	// CodeConnectFailed means that no connection or session could be made.
	CodeConnectFailed = delivery.CodeConnectFailed
	// CodeUntrustedServer means that the server's TLS certificate was not accepted.
	CodeUntrustedServer = delivery.CodeUntrustedServer
	// CodeSignInRequired means that no OAuth token could be had, or that the request was
	// redirected to a sign-in page.
	CodeSignInRequired = delivery.CodeSignInRequired
	// CodeSessionClosed means that the session was gone, or that the server had forgotten it.
	CodeSessionClosed = delivery.CodeSessionClosed
	// CodeNoSession means that the session or the dial function is nil.
	CodeNoSession = delivery.CodeNoSession

	// CodeConnectionLost means that the reply was lost.
	CodeConnectionLost = delivery.CodeConnectionLost
	// CodeBadResponse means that the reply could not be read.
	CodeBadResponse = delivery.CodeBadResponse
	// CodeResultTooLarge means that the reply was over the transport's limit.
	CodeResultTooLarge = delivery.CodeResultTooLarge
	// CodeTimeout means that the reply did not come in time.
	CodeTimeout = delivery.CodeTimeout
	// CodeCanceled means that the caller's context ended the call.
	CodeCanceled = delivery.CodeCanceled
	// CodeClientClosed means that [Client.Close] ended the call.
	CodeClientClosed = delivery.CodeClientClosed

	// CodePaced means that the call ran out of time before its first send, held by a
	// server's wait or by [Options.MaxInFlight].
	CodePaced = "paced"
	// CodeLoadShedding means that the server answered input_required and asked for nothing.
	CodeLoadShedding = delivery.CodeLoadShedding
	// CodeInputRequired means that the server wants input, and the caller must continue the call.
	CodeInputRequired = delivery.CodeInputRequired
	// CodeInputUnavailable means that the server wants input, and go-sdk could not supply it.
	CodeInputUnavailable = delivery.CodeInputUnavailable
	// CodeInvalidArguments means that the arguments are not a JSON object, and were not sent.
	CodeInvalidArguments = delivery.CodeInvalidArguments
	// CodeToolNotAllowed means that [Options.AllowTool] forbids the tool, so nothing was sent.
	CodeToolNotAllowed = "tool_not_allowed"

	// CodeUnsafeResend means that the call may have run, and that its tool has changed or its
	// key has expired since.
	CodeUnsafeResend = "unsafe_resend"
	// CodeServerChanged means that the client now leads to another server than the call's key,
	// job or operation belongs to.
	CodeServerChanged = "server_changed"
	// CodeCallInDoubt means that the call was held, because it repeats or rewords a write that may
	// have run. See [WithRun].
	CodeCallInDoubt = "call_in_doubt"
	// CodeRepeatedCall means that the loop guard stopped the call. See [WithRun].
	CodeRepeatedCall = "repeated_call"

	// CodeAlreadyDone marks the success of an earlier try, whose result was not kept.
	CodeAlreadyDone = "already_done"
	// CodeOperationInDoubt means that the operation may have run, and has no live key.
	CodeOperationInDoubt = "operation_in_doubt"
	// CodeOperationRunning means that another worker was still sending the operation when this
	// call's time ran out. It is safe to try again.
	CodeOperationRunning = "operation_running"
	// CodeOperationConflict means that the operation's ID belongs to another call.
	CodeOperationConflict = "operation_conflict"
	// CodeInvalidOperation means that the operation's ID cannot be stored.
	CodeInvalidOperation = "invalid_operation"
	// CodeJournalFailed means that the journal could not be read or written, so nothing was sent.
	CodeJournalFailed = "journal_failed"
)

// ErrClosed is the reason that a call ends with when its client is closed.
var ErrClosed = delivery.ErrClosed

// These reasons are in this module's own words, and so are safe to print.
var (
	errNilDial       = errors.New("the dial function is nil")
	errNotSDKSession = errors.New("the client does not wrap an *mcp.ClientSession")
	errNotAllowed    = errors.New("the user's settings do not allow this tool")
	errEndlessList   = errors.New("the server's list of tools does not end")
	errRepeatedCall  = errors.New("the same call keeps failing in this run")
	errCallInDoubt   = errors.New("the same call may have run earlier, so this one was not sent")
	errJobIsOpen     = errors.New("the same call has started a job that may still be running, so this one was not sent")
	errServerChanged = errors.New("the call first went to another server")
	errUnsafeResend  = errors.New("the tool is no longer known to be safe to send again")
)
