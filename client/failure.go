package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/retry"
)

// A reading is a verdict, and what the loop needs to know of where it arose.
type reading struct {
	classify.Verdict
	endpoint bool // the HTTP endpoint gave it, so it is about the whole server
	unsent   bool // the request never reached a server that could run it
	final    bool // an inner client has done the retrying already
}

// kind says how a retry-same-call counts towards pacing and the budget.
func (r reading) kind(inDoubt bool) retry.Kind {
	switch {
	case r.Throttle && r.endpoint:
		return retry.Overloaded
	case r.Throttle:
		return retry.Throttled
	case r.MayHaveRun:
		return retry.Fault
	case r.Code == codeConnectFailed && !inDoubt:
		// A call in doubt has paid once. Its further dials load no server, and
		// giving up would leave it Unknown.
		return retry.Fault
	default:
		return retry.Busy
	}
}

// readFailure classifies the error of a send, with what HTTPTransport saw of it.
func readFailure(rules *classify.Rules, tool string, err error, seen exchange) reading {
	if r, ok := readRoundTripLimit(err); ok {
		return r
	}
	var r reading
	switch {
	case seen.seeOther:
		r = fault(codeBadResponse) // the error is about the GET
	case seen.sessionGone:
		r = unsent(codeSessionClosed)
	case seen.status != 0:
		response := classify.Response{Tool: tool, Status: seen.status, Header: seen.header, Body: seen.body}
		if reply, ok := decodeReply(seen.body); ok && reply.hasID() {
			response.Error = reply.Error
		}
		r = readResponse(rules, response)
	case seen.unsent:
		r = readConnectFailure(err)
	default:
		r = readError(rules, tool, err)
		if seen.posts > 0 && r.unsent {
			r = fault(codeConnectionLost) // the error is about a later request
		}
		if !r.endpoint {
			return r
		}
	}
	// An earlier round of a multi round-trip call was delivered, and a resend
	// would start from that round again.
	r.MayHaveRun = r.MayHaveRun || seen.earlierRound && r.Class == classify.RetrySameCall
	return r
}

// readError classifies an error from what go-sdk leaves in it. Whatever is not
// recognised may have run.
func readError(rules *classify.Rules, tool string, err error) reading {
	if inner, ok := errors.AsType[unsentError](err); ok {
		return reading{Verdict: inner.failure.Outcome.Verdict, unsent: true, final: true}
	}
	switch {
	case errors.Is(err, mcp.ErrConnectionClosed):
		return fault(codeConnectionLost) // its cause may be another call's
	case errors.Is(err, mcp.ErrSessionMissing):
		return unsent(codeSessionClosed)
	case isDialFailure(err):
		return readConnectFailure(err)
	}

	wire, status := wireError(err), statusIn(err)
	switch text := err.Error(); {
	case wire != nil && wire.Code == jsonrpc.CodeInternalError && wire.Message == "the server is busy, retry later":
		return reading{Verdict: loadShedding()} // how go-sdk's server sheds load before 2026-07-28
	case wire != nil || status != 0:
		return readResponse(rules, classify.Response{Tool: tool, Error: wire, Status: status})
	case errors.Is(err, context.DeadlineExceeded):
		return fault(codeTimeout)
	case errors.Is(err, context.Canceled):
		return fault(codeCanceled)
	case strings.Contains(text, "unrecognized content type"), errors.Is(err, errNoResult):
		r := fault(codeBadResponse)
		r.Class = classify.Stop // the same reply would come again
		return r
	case errors.Is(err, errBadResponse):
		return fault(codeBadResponse)
	default:
		return fault(codeConnectionLost)
	}
}

func readResponse(rules *classify.Rules, response classify.Response) reading {
	// From 2026-07-28 an ordinary JSON-RPC error comes under one of these
	// statuses, which add nothing to it.
	if response.Error != nil && (response.Status == http.StatusBadRequest || response.Status == http.StatusNotFound) && len(response.Header["Www-Authenticate"]) == 0 {
		response = classify.Response{Tool: response.Tool, Error: response.Error}
	}
	return reading{Verdict: rules.Classify(response), endpoint: response.Status != 0}
}

// readRoundTripLimit recognises the failures of go-sdk's multi round-trip loop,
// which have no type. In each, the server's last word was input_required.
func readRoundTripLimit(err error) (reading, bool) {
	switch text := err.Error(); {
	case strings.HasPrefix(text, "multi-round-trip: exceeded maximum load-shedding retries"):
		return reading{Verdict: loadShedding()}, true
	case strings.HasPrefix(text, "multi-round-trip: "), strings.HasPrefix(text, "multi round-trip: "):
		endless := strings.HasPrefix(text, "multi-round-trip: exceeded") // the server worked on, round after round
		return reading{Verdict: classify.Verdict{Class: classify.Stop, Code: codeInputUnavailable, MayHaveRun: endless}}, true
	default:
		return reading{}, false
	}
}

func readConnectFailure(err error) reading {
	r := unsent(codeConnectFailed)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		r.Class, r.Code = classify.Stop, codeUntrustedServer
	}
	return r
}

func unsent(code string) reading {
	return reading{Verdict: classify.Verdict{Class: classify.RetrySameCall, Code: code}, unsent: true}
}

func fault(code string) reading {
	return reading{Verdict: classify.Verdict{Class: classify.RetrySameCall, Code: code, MayHaveRun: true}}
}

// isMarshalFailure reports whether go-sdk could not encode a tool call, and so
// sent nothing.
func isMarshalFailure(err error) bool {
	return wireError(err) == nil && strings.HasPrefix(err.Error(), `calling "tools/call": marshaling call parameters: `)
}

// isDialFailure reports whether the request found no connection to go out on.
func isDialFailure(err error) bool {
	if request, ok := errors.AsType[*url.Error](err); ok && request.Op != "Post" {
		return false // a GET after a redirect, or to resume a stream
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return true
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// go-sdk marks its own HTTP failures with this JSON-RPC error, which it does not
// export. Servers use the number too, so the message must match as well.
const (
	rejectedCode    = -32005
	rejectedMessage = "rejected by transport"
)

func isRejected(err error) bool {
	return errors.Is(err, &jsonrpc.Error{Code: rejectedCode})
}

// wireError returns the JSON-RPC error that the server sent, if it sent one.
func wireError(err error) *jsonrpc.Error {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || wire.Code == rejectedCode && wire.Message == rejectedMessage {
		return nil
	}
	return wire
}

// statusIn recovers an HTTP status from its name, which is all that go-sdk keeps
// of it, or returns 0. Only go-sdk's own wording counts: a server's message that
// happens to end the same way must not pass for a refusal.
func statusIn(err error) int {
	text := err.Error()
	var name string
	if wire := wireError(err); wire != nil {
		_, name, _ = strings.Cut(text, `": `+wire.Message+": "+rejectedMessage+": ")
	} else if _, isRequest := errors.AsType[*url.Error](err); !isRequest {
		_, request, _ := strings.Cut(text, `sending "`)
		_, name, _ = strings.Cut(request, `": `)
		name = strings.TrimSuffix(name, ": "+rejectedMessage)
	}
	for status := http.StatusBadRequest; name != "" && status <= http.StatusNetworkAuthenticationRequired; status++ {
		if name == http.StatusText(status) {
			return status
		}
	}
	return 0
}
