package delivery

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

// A Suspicion is what a failure suggests about the session that it happened on. It
// has no bearing on whether the call ran.
type Suspicion uint8

const (
	// NoSuspicion means that the failure is about the call alone.
	NoSuspicion Suspicion = iota
	// Silent means that the time ran out with no answer.
	Silent
	// Broken means that the connection failed, or that something other than the server answered.
	Broken
	// Rejected means that the request met an error that did not come from a tool.
	Rejected
	// Disowned is like Rejected, for an error of a kind that servers give a session
	// which they have forgotten.
	Disowned
	// Ended means that the session is known to be over.
	Ended
)

// suspicionOf weighs an HTTP failure or a JSON-RPC error.
func suspicionOf(response classify.Response, verdict classify.Verdict) Suspicion {
	message := string(response.Body)
	if response.Error != nil {
		message = response.Error.Message
	}
	switch {
	case mentionsSession(message):
		return Disowned
	case verdict.Throttle, verdict.Status == http.StatusRequestEntityTooLarge:
		return NoSuspicion
	case response.Error != nil && response.Tool != "" && strings.Contains(message, response.Tool):
		// The server has got as far as looking for the tool.
		return NoSuspicion
	case verdict.RPCCode == jsonrpc.CodeInvalidRequest:
		return Disowned
	case isPlainRPCError(response):
		return Rejected
	}
	switch response.Status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusConflict, http.StatusGone, http.StatusServiceUnavailable:
		return Disowned
	default:
		return Rejected
	}
}

func mentionsSession(message string) bool {
	return strings.Contains(strings.ToLower(message), "session")
}

// endsSession reports whether an error shows that go-sdk has given the session up.
func endsSession(err error) bool {
	switch {
	case errors.Is(err, mcp.ErrSessionMissing):
		return true
	case errors.Is(err, mcp.ErrConnectionClosed):
		return closedForACause(err)
	case isRejected(err), WireError(err) != nil:
		return false
	default:
		// The write itself failed, after which go-sdk makes no other.
		return errors.Is(err, syscall.EPIPE) || statusIn(err) != 0
	}
}

// unknownSession matches the whole of what the transports of the TypeScript and
// Python SDKs, and servers built on their examples, say in place of a 404.
var unknownSession = regexp.MustCompile(`(?i)^(?:bad request: )?` +
	`(?:no valid session id provided|invalid (?:or missing )?session id|server not initialized)\.?$`)

// deniesSession reports whether the answer proves that the server did not know the
// request's session, and so ran nothing.
func (o httpOutcome) deniesSession() bool {
	if !o.hasSession || o.status == 0 {
		return false
	}
	refusal, hasID := o.reply.Refusal(), o.reply.ID != ""
	switch o.status {
	case http.StatusNotFound:
		// This is the specification's answer, unless it is about something else.
		return refusal == nil || !isAboutRequest(&refusal.Wire, hasID)
	case http.StatusBadRequest:
		if refusal != nil {
			// An error with the request's id may come from further in.
			return !hasID && unknownSession.MatchString(refusal.Wire.Message)
		}
		return unknownSession.MatchString(strings.TrimSpace(string(o.body)))
	default:
		return false
	}
}

// The numbers with which servers say that something is not found.
const (
	codeSessionNotFound  = -32001 // the TypeScript SDK's
	codeResourceNotFound = -32002
)

// isAboutRequest reports whether the error under a 404 may have come from the request's
// handler, or from the search for one.
func isAboutRequest(failure *jsonrpc.Error, hasID bool) bool {
	switch code := failure.Code; {
	case code == jsonrpc.CodeInvalidParams, code == jsonrpc.CodeMethodNotFound:
		return true
	case !hasID, code == codeSessionNotFound:
		return false
	case code == jsonrpc.CodeInternalError, code == codeResourceNotFound:
		// A handler's own error can name a session too, such as a checkout's.
		return true
	default:
		return !mentionsSession(failure.Message)
	}
}
