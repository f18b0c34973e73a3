package delivery

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// ErrNoResult stands in for a session that returned neither a result nor an error.
var ErrNoResult = errors.New("the session returned neither a result nor an error")

// A Return is what a session gave back for a send.
type Return struct {
	Result mcp.Result
	Err    error
	// Alone means that the session carried no other request meanwhile, so an error
	// that ended it was about this one.
	Alone bool
}

// Read says what became of the attempt.
func (a *Attempt) Read(rules *classify.Rules, returned Return) Report {
	seen := a.exchange()
	if seen.task != nil && a.plan.Tasks.Request == nil {
		return readHandle(returned, seen.task)
	}
	var report Report
	if malformed := malformedIn(returned, seen); malformed != nil {
		report = a.readMalformed(malformed)
		if returned.Err != nil && endsSession(returned.Err) {
			report.Suspicion = Ended
		}
	} else if returned.Err == nil {
		report = a.readResult(rules, returned.Result)
		report.Result = returned.Result
	} else {
		if a.wentIdle(returned.Err) {
			returned.Err = context.DeadlineExceeded
		}
		report = a.readFailure(rules, returned, seen)
	}
	// Where the caller drives the rounds, the earlier ones were other attempts.
	continued := IsContinuation(a.plan.Params) && report.Fate != resend.NeverSent
	report.Method, report.Begun, report.Task = a.plan.Method, seen.begun || continued, seen.task
	return report
}

// IsContinuation reports whether params are a later round of a tool call that asked for input.
func IsContinuation(params mcp.Params) bool {
	call, ok := params.(*mcp.CallToolParams)
	return ok && (call.RequestState != "" || len(call.InputResponses) > 0)
}

// wentIdle reports whether err is the idle clock's doing, and not the caller's.
func (a *Attempt) wentIdle(err error) bool {
	return errors.Is(err, context.Canceled) && errors.Is(context.Cause(a.Context), errIdle)
}

// response starts the description of an answer to the attempt, for the rules.
func (a *Attempt) response() classify.Response {
	switch params := a.plan.Params.(type) {
	case *mcp.CallToolParams:
		return classify.Response{Tool: params.Name, Arguments: params.Arguments}
	case *mcp.GetPromptParams:
		return classify.Response{Tool: params.Name, Arguments: params.Arguments}
	default:
		return classify.Response{}
	}
}

func (a *Attempt) readResult(rules *classify.Rules, result mcp.Result) Report {
	if toolResult, ok := result.(*mcp.CallToolResult); ok {
		response := a.response()
		response.Result = toolResult
		return judged(rules.Classify(response), resend.Refused)
	}
	// A resource, a prompt or a listing has no error form.
	switch required, asks := inputState(result); {
	case !required:
		return Report{Verdict: classify.Verdict{Class: classify.Success}}
	case asks:
		return own(classify.FixAndRetry, CodeInputRequired, resend.Refused)
	default:
		return loadShedding()
	}
}

// judged reports a verdict of the rules. Stated is the fate of a plain refusal.
func judged(verdict classify.Verdict, stated resend.Fate) Report {
	report := Report{Verdict: verdict}
	switch {
	case verdict.Class == classify.Success:
	case verdict.MayHaveRun, verdict.InFlight:
		// What is in flight may be this call's earlier send, or the tool's own request
		// to another service. Either way only a key makes a resend safe.
		report.Fate = resend.MayHaveRun
	case verdict.Rule() == "" && stated == resend.Refused:
		report.Fate = resend.Unexplained
	case verdict.Inferred:
		report.Fate = resend.SeemsRefused
	default:
		report.Fate = stated
	}
	return report
}

func (a *Attempt) readFailure(rules *classify.Rules, returned Return, seen exchange) Report {
	if seen.last.noToken != nil {
		// If the context has ended meanwhile, go-sdk returns only that.
		returned.Err = seen.last.noToken
	}
	err := returned.Err
	if inner, ok := errors.AsType[Unsent](err); ok {
		return *inner.Report
	}
	if foreign, ok := errors.AsType[*Foreign](err); ok {
		return a.readForeign(rules, foreign, seen)
	}
	if isMarshalFailure(err) && seen.requests == 0 {
		// go-sdk's own text can quote a value.
		return *Stopped(CodeInvalidArguments, idempotency.ErrNotEncodable)
	}

	report, ok := readRounds(err)
	if !ok {
		report, ok = a.readHTTP(rules, err, seen)
	}
	if !ok {
		report = a.readError(rules, returned, seen)
	}
	report.Cause = err
	if endsSession(err) {
		report.Suspicion = Ended
	}
	return report
}

// readRounds recognises the failures of go-sdk's multi round-trip loop. In each, the
// server's last word was input_required.
func readRounds(err error) (Report, bool) {
	switch {
	case shedsLoad(err):
		return loadShedding(), true
	case ranOutOfRounds(err):
		return own(classify.Stop, CodeInputUnavailable, resend.MayHaveRun), true
	case lackedInput(err):
		return own(classify.Stop, CodeInputUnavailable, resend.Refused), true
	default:
		return Report{}, false
	}
}

// readHTTP reads what the HTTP transport saw of the attempt's last POST, if that
// explains the failure.
func (a *Attempt) readHTTP(rules *classify.Rules, err error, seen exchange) (Report, bool) {
	last := seen.last
	switch {
	case seen.sentToSignIn && WireError(err) == nil:
		return readRedirect(true), true
	case last.toGET, seen.redirected && errors.Is(err, ErrBadResponse):
		// The error is about the page that the redirect led to.
		return readRedirect(false), true
	case last.deniesSession():
		report := unsent(CodeSessionClosed)
		report.Suspicion = Ended
		return report, true
	case last.status != 0:
		return a.readStatus(rules, err, last), true
	case last.departure == foundNoServer:
		return readConnectFailure(err), true
	default:
		return Report{}, false
	}
}

func (a *Attempt) readStatus(rules *classify.Rules, err error, last httpOutcome) Report {
	response := a.response()
	response.Status, response.Header, response.Body = last.status, last.header, last.body
	if refusal := last.reply.Refusal(); refusal != nil && last.reply.ID != "" {
		response.Error = &refusal.Wire
	}
	report := readResponse(rules, response)
	report.Replayed = last.header.Get("Idempotent-Replayed") == "true"
	// A server that wants a token sends a challenge. Some send a bare 401 for a forgotten session.
	blamesSession := last.header.Get("WWW-Authenticate") == "" && mentionsSession(string(last.body))
	if signInFailed(err, last.status) && !blamesSession {
		// A check of the session would only ask the same person again.
		report.Suspicion = NoSuspicion
	}
	return report
}

func readResponse(rules *classify.Rules, response classify.Response) Report {
	asSent := response
	if isPlainRPCError(response) {
		response.Status, response.Header, response.Body = 0, nil, nil
	}
	stated := resend.Refused
	if response.Status != 0 {
		stated = resend.TurnedAway
	}
	report := judged(rules.Classify(response), stated)
	report.FromEndpoint = response.Status != 0
	report.Suspicion = suspicionOf(asSent, report.Verdict)
	return report
}

// isPlainRPCError reports whether a status adds nothing to the JSON-RPC error under
// it. From 2026-07-28 every such error comes with a 400 or a 404.
func isPlainRPCError(response classify.Response) bool {
	carrier := response.Status == http.StatusBadRequest || response.Status == http.StatusNotFound
	return carrier && response.Error != nil && response.Header.Get("WWW-Authenticate") == ""
}

// readError reads a failure from what go-sdk leaves in its error.
func (a *Attempt) readError(rules *classify.Rules, returned Return, seen exchange) Report {
	err := returned.Err
	if wasTooLarge(returned, seen) {
		return own(classify.FixAndRetry, CodeResultTooLarge, resend.MayHaveRun)
	}
	if errors.Is(err, mcp.ErrConnectionClosed) {
		// Its cause may be another call's, so that says nothing of this one.
		return fault(CodeConnectionLost)
	}
	if location, refused := refusedRedirect(err); refused {
		return readRedirect(leadsToSignIn(new(url.URL), location))
	}
	if report, ok := a.readUnsent(err, seen); ok {
		if seen.accepted {
			// The error is about a later request, and the server has taken this one.
			report.Fate = resend.MayHaveRun
		}
		return report
	}

	response := a.response()
	response.Error, response.Status = WireError(err), statusIn(err)
	if response.Error != nil || response.Status != 0 {
		return readResponse(rules, response)
	}
	return readLoss(err)
}

// readLoss reads a failure in which no answer came, and that may have run.
func readLoss(err error) Report {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return silence(CodeTimeout)
	case errors.Is(err, context.Canceled):
		return silence(CodeCanceled)
	case errors.Is(err, ErrNoResult):
		// The same reply would come again.
		return own(classify.Stop, CodeBadResponse, resend.MayHaveRun)
	case errors.Is(err, ErrBadResponse):
		return fault(CodeBadResponse)
	default:
		return fault(CodeConnectionLost)
	}
}

func silence(code string) Report {
	report := fault(code)
	report.Suspicion = Silent
	return report
}

// wasTooLarge reports whether this attempt's own reply was over a transport's limit.
func wasTooLarge(returned Return, seen exchange) bool {
	if errors.Is(returned.Err, rpc.ErrTooLarge) || seen.largestEvent > rpc.MaxReply {
		return true
	}
	limit, exceeded := exceededLimit(returned.Err)
	switch {
	case !exceeded:
		return false
	case !errors.Is(returned.Err, mcp.ErrConnectionClosed):
		return true
	case limit > 0 && seen.requests > 0:
		// go-sdk gives the same error to every call on the session that it has closed.
		return seen.largestEvent >= limit
	default:
		return returned.Alone
	}
}
