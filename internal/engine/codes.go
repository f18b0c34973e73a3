package engine

import "errors"

// The codes that the engine gives where neither the server nor a send gave one. Package client
// exports and documents them.
const (
	CodePaced             = "paced"
	CodeToolNotAllowed    = "tool_not_allowed"
	CodeNotApproved       = "not_approved"
	CodeUnsafeResend      = "unsafe_resend"
	CodeServerChanged     = "server_changed"
	CodeCallInDoubt       = "call_in_doubt"
	CodeRepeatedCall      = "repeated_call"
	CodeAlreadyDone       = "already_done"
	CodeOperationInDoubt  = "operation_in_doubt"
	CodeOperationRunning  = "operation_running"
	CodeOperationConflict = "operation_conflict"
	CodeInvalidOperation  = "invalid_operation"
	CodeJournalFailed     = "journal_failed"
	CodeJobRunning        = "job_running"
	CodeJobBlocked        = "job_blocked"
	CodeJobLost           = "job_lost"
	CodeJobFailed         = "job_failed"
	CodeJobCanceled       = "job_canceled"
	CodeJobUnsupported    = "job_unsupported"
	CodeToolNotFound      = "tool_not_found"
)

// These reasons are in this module's own words, and so are safe to print.
var (
	errNotAllowed    = errors.New("the user's settings do not allow this tool")
	errNoSuchServer  = errors.New("the name does not start with that of a server")
	errRepeatedCall  = errors.New("the same call keeps failing in this run")
	errCallInDoubt   = errors.New("the same call may have run earlier, so this one was not sent")
	errJobIsOpen     = errors.New("the same call has started a job that may still be running, so this one was not sent")
	errServerChanged = errors.New("the call first went to another server")
	errUnsafeResend  = errors.New("the tool is no longer known to be safe to send again")
)
