package client

import (
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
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
	// CodeClientClosed means that [Client.Close] ended the call, or that [Client.Shutdown] turned it away.
	CodeClientClosed = delivery.CodeClientClosed

	// CodePaced means that the call was never sent. It was shed under overload, or ran out of
	// time behind a server's wait or [Options.MaxInFlight].
	CodePaced = engine.CodePaced
	// CodeLoadShedding means that the server answered input_required and asked for nothing.
	CodeLoadShedding = delivery.CodeLoadShedding
	// CodeInputRequired means that the server wants input, and the caller must continue the call.
	CodeInputRequired = delivery.CodeInputRequired
	// CodeInputUnavailable means that the server wants input, and go-sdk could not supply it.
	CodeInputUnavailable = delivery.CodeInputUnavailable
	// CodeInvalidArguments means that the arguments are not a JSON object, and were not sent.
	CodeInvalidArguments = delivery.CodeInvalidArguments
	// CodeToolNotFound means that a tool's name leads to no server of a [Group].
	CodeToolNotFound = engine.CodeToolNotFound
	// CodeToolNotAllowed means that [Options.AllowTool] forbids the tool, so nothing was sent.
	CodeToolNotAllowed = engine.CodeToolNotAllowed
	// CodeNotApproved means that [Options.Approve] has refused the call, so nothing was sent.
	CodeNotApproved = engine.CodeNotApproved

	// CodeUnsafeResend means that the call may have run, and that its tool has changed or its
	// key has expired since.
	CodeUnsafeResend = engine.CodeUnsafeResend
	// CodeServerChanged means that the client now leads to another server than the call's key,
	// job or operation belongs to.
	CodeServerChanged = engine.CodeServerChanged
	// CodeCallInDoubt means that the call was held, because it repeats or rewords a write that may
	// have run. See [WithRun].
	CodeCallInDoubt = engine.CodeCallInDoubt
	// CodeRepeatedCall means that the loop guard stopped the call. See [WithRun].
	CodeRepeatedCall = engine.CodeRepeatedCall

	// CodeAlreadyDone marks the success of an earlier try, whose result was not kept.
	CodeAlreadyDone = engine.CodeAlreadyDone
	// CodeOperationInDoubt means that the operation may have run, and has no live key.
	CodeOperationInDoubt = engine.CodeOperationInDoubt
	// CodeOperationRunning means that another worker was still sending the operation when this
	// call's time ran out. It is safe to try again.
	CodeOperationRunning = engine.CodeOperationRunning
	// CodeOperationConflict means that the operation's ID belongs to another call.
	CodeOperationConflict = engine.CodeOperationConflict
	// CodeInvalidOperation means that the operation's ID cannot be stored.
	CodeInvalidOperation = engine.CodeInvalidOperation
	// CodeJournalFailed means that the journal could not be read or written, so nothing was sent.
	CodeJournalFailed = engine.CodeJournalFailed
)

// ErrClosed is the reason that a call ends with when its client is closed.
var ErrClosed = delivery.ErrClosed
