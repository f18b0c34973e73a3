package delivery

import (
	"errors"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// This file serves an adapter for another MCP library. The adapter knows that library's
// errors and sees its messages, and says here what they mean.

// A Foreign is a failed send on another library's transport. Its text is never matched
// against go-sdk's wording, because it may quote the server.
type Foreign struct {
	// Err is the library's error. It holds a [*jsonrpc.Error] if the server sent one.
	Err error
	// Stage is how far the adapter knows the request to have got.
	Stage Stage
	// Status and Body are the endpoint's answer to the request, if that was an HTTP error.
	Status int
	Body   []byte
	// Ended means that the session is over, and that nobody here will replace it.
	Ended bool
}

func (f *Foreign) Error() string { return f.Err.Error() }
func (f *Foreign) Unwrap() error { return f.Err }

// A Stage is where a send failed.
type Stage uint8

const (
	// Anywhere means that the request may have run.
	Anywhere Stage = iota
	// Posting means that the HTTP client gave no response to the request itself.
	Posting
	// FindingSession means that no server that knew the session saw the request.
	FindingSession
	// SigningIn means that there was no token to send the request with.
	SigningIn
	// Receiving means that the reply was over the library's limit.
	Receiving
	// Decoding means that what came back was no reply to the request.
	Decoding
)

func (a *Attempt) readForeign(rules *classify.Rules, failure *Foreign, seen exchange) Report {
	report, ok := a.readHTTP(rules, failure.Err, seen)
	if !ok {
		report = a.readStage(rules, failure)
	}
	report.Cause = failure.Err

	sessionIsOver := failure.Ended || report.Suspicion == Ended
	if sessionIsOver && report.Verdict.Class == classify.RetrySameCall {
		// No other session will come, so the same call cannot work later.
		report.Verdict.Class = classify.Stop
	}
	return report
}

func (a *Attempt) readStage(rules *classify.Rules, failure *Foreign) Report {
	err := failure.Err
	response := a.response()
	response.Error, response.Status, response.Body = WireError(err), failure.Status, failure.Body
	switch {
	case response.Error != nil && shedsLoad(err):
		return loadShedding()
	case response.Error != nil, response.Status != 0:
		return readResponse(rules, response)
	case failure.Stage == Posting && isDialFailure(err):
		return readConnectFailure(err)
	case failure.Stage == FindingSession:
		report := unsent(CodeSessionClosed)
		report.Suspicion = Ended
		return report
	case failure.Stage == SigningIn:
		return own(classify.Stop, CodeSignInRequired, resend.NeverSent)
	case failure.Stage == Receiving, errors.Is(err, rpc.ErrTooLarge):
		return own(classify.FixAndRetry, CodeResultTooLarge, resend.MayHaveRun)
	case failure.Stage == Decoding:
		// The same reply would come again.
		return own(classify.Stop, CodeBadResponse, resend.MayHaveRun)
	default:
		return readLoss(err)
	}
}
