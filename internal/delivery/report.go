package delivery

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// The codes for failures that the server did not name. Package client exports them.
const (
	CodeBadResponse      = "bad_response"
	CodeCanceled         = "canceled"
	CodeClientClosed     = "client_closed"
	CodeConnectFailed    = "connect_failed"
	CodeConnectionLost   = "connection_lost"
	CodeInputRequired    = "input_required"
	CodeInputUnavailable = "input_unavailable"
	CodeInvalidArguments = "invalid_arguments"
	CodeLoadShedding     = "load_shedding"
	CodeNoSession        = "no_session"
	CodeResultTooLarge   = "result_too_large"
	CodeSessionClosed    = "session_closed"
	CodeSignInRequired   = "sign_in_required"
	CodeTimeout          = "timeout"
	CodeUntrustedServer  = "untrusted_server"
)

// ErrClosed is the cause with which a client's Close ends a context.
var ErrClosed = errors.New("the client is closed")

// A Report says what became of one send, or why none was made.
type Report struct {
	Method  string // of the request, if one was made
	Verdict classify.Verdict
	Fate    resend.Fate
	// Begun means that the tool showed signs of work before it failed.
	Begun bool
	// FromEndpoint means that the HTTP endpoint gave the verdict, so that it is about
	// the whole server and not one tool.
	FromEndpoint bool
	// Replayed means that a header says the endpoint has given this answer before.
	Replayed bool
	// Suspicion is what the failure suggests about the session.
	Suspicion Suspicion
	// SessionLost means that the session has turned out to be unusable. That is one
	// fault, however many calls it fails.
	SessionLost bool
	// Task is the task that a tool call started, or what came of a request about one.
	Task *TaskReply

	// Result is the session's result, and Cause its error. Only a reply that is
	// malformed has both.
	Result mcp.Result
	Cause  error
	// Printable means that Cause is in this module's own words, which unlike a
	// server's or a transport's are safe to log.
	Printable bool
	// GaveUp is why whoever made the report has stopped trying, if they have.
	GaveUp error
}

// Succeeded reports whether the request did its work.
func (r *Report) Succeeded() bool { return r.Verdict.Class == classify.Success }

// An Unsent is the error of a session that knows that it sent nothing, and why.
type Unsent struct{ Report *Report }

func (u Unsent) Error() string { return "mcpretry: " + u.Report.Verdict.String() }

// SessionGone returns the error of a request that found its session over, and was not sent.
func SessionGone() error {
	report := unsent(CodeSessionClosed)
	report.Suspicion = Ended
	return Unsent{&report}
}

// A Forbidden says, in this module's own words, why a server must not be started.
type Forbidden string

func (f Forbidden) Error() string { return string(f) }

// Stopped reports a request that is not sent, for a reason in this module's own words.
func Stopped(code string, reason error) *Report {
	r := own(classify.Stop, code, resend.NeverSent)
	r.Cause, r.Printable = reason, true
	return &r
}

// Interrupted reports a request that is not sent because ctx has ended.
func Interrupted(ctx context.Context) *Report {
	r := own(classify.Stop, CodeCanceled, resend.NeverSent)
	r.GaveUp = EndReason(ctx)
	return &r
}

// Closed reports a request that is not sent because the client is closed.
func Closed() *Report {
	r := own(classify.Stop, CodeClientClosed, resend.NeverSent)
	r.GaveUp = ErrClosed
	return &r
}

// NotYet reports a request that is not sent now, but may be later.
func NotYet(code string) *Report {
	r := own(classify.RetrySameCall, code, resend.NeverSent)
	return &r
}

// EndReason says why ctx ended. A cause of the caller's own may hold anything, so
// it is left out.
func EndReason(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrClosed) {
		return ErrClosed
	}
	return ctx.Err()
}

func own(class classify.Class, code string, fate resend.Fate) Report {
	return Report{Verdict: classify.Verdict{Class: class, Code: code}, Fate: fate}
}

// unsent is a request that found no server, or none that knew its session.
func unsent(code string) Report {
	r := own(classify.RetrySameCall, code, resend.NeverSent)
	r.Suspicion = Broken
	return r
}

// fault is a request that may have run, and whose reply was lost.
func fault(code string) Report {
	r := own(classify.RetrySameCall, code, resend.MayHaveRun)
	r.Suspicion = Broken
	return r
}

func loadShedding() Report {
	r := own(classify.RetrySameCall, CodeLoadShedding, resend.Refused)
	r.Verdict.Throttle = true
	return r
}
