package classify

import (
	"net/http"
	"strings"
)

const (
	// statusColdStart is how a hosted runtime says that the server behind it failed
	// to start, or to answer.
	statusColdStart = http.StatusFailedDependency
	// statusOverloaded is Anthropic's, and has spread.
	statusOverloaded = 529
	// statusCancelled is nginx's and Google's, for a request that was given up midway.
	statusCancelled = 499
)

// readEndpoint reads an HTTP failure of the MCP endpoint itself.
func (t *table) readEndpoint(response Response, f *failure) {
	f.endpoint, f.status = true, response.Status
	// Some gateways send a challenge with every answer.
	if response.Status/100 == 4 && response.Status != http.StatusTooManyRequests {
		f.add("WWW-Authenticate", readChallenges(response.Header.Values("WWW-Authenticate")))
	}
	if response.Error != nil {
		t.readRPCError(response.Error, f)
	}
	body := string(response.Body)
	if err := rpcErrorIn(body); err != nil && response.Error == nil {
		t.readRPCError(err, f)
	}
	t.readTexts("the HTTP body", []string{body}, f)

	limits, hasRetryAfter := readLimitHeaders(headerObject(response.Header), f.status)
	f.fill(limits)
	f.retryAfter = hasRetryAfter
	if !f.named() {
		f.place = "the HTTP status"
	}
}

// endpointRuling returns what the endpoint's status means by itself. That
// differs from a status that a tool passes on, where a 404 is about an
// argument and not about the URL.
func (t *table) endpointRuling(f *failure) ruling {
	r, _ := t.ruleFor(statusCode(f.status))
	r.basis = onNumber
	if r.custom {
		return r
	}
	switch f.status {
	case http.StatusServiceUnavailable, statusOverloaded:
		if f.retryAfter {
			r.Rule, r.reason = throttled, r.reason+" with Retry-After"
		}
	case statusColdStart:
		r.Rule, r.name, r.reason = fault, statusCode(f.status), "the endpoint's status, which says that its runtime failed"
	case http.StatusForbidden:
		if f.isThrottled403() {
			return t.throttled403()
		}
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		// These can be about the arguments, as they are when a tool passes them on.
	default:
		if r.Class != RetrySameCall {
			r.Rule, r.name, r.reason = stop, statusCode(f.status), "the endpoint's status, which a model cannot fix"
		}
	}
	return r
}

// weighEndpoint sets the ruling from the body, if any, against the status.
func (t *table) weighEndpoint(body ruling, f *failure) ruling {
	status := t.endpointRuling(f)
	status.code = body.code
	switch {
	case body.custom:
		return body
	case !body.decided(), status.custom:
		return status
	case f.status == http.StatusForbidden && body.Throttle && body.basis == onName:
		// Google sends its rate limits so.
		return body
	case f.isThrottled403() && body.Class == Stop && body.basis == onName && !isBareDenial(body.code):
		// The last request of a window can be refused for another reason.
		return body
	case isAuthStatus(f.status):
		return status
	case status.Class == RetrySameCall && addsNothing(body, status):
		return status
	case f.status == http.StatusRequestEntityTooLarge && body.basis == onNumber && !body.MayHaveRun:
		// The status says more than the -32600 that mcp-go sends with it.
		return status
	case status.Class == Stop && body.broad() && body.Class != Stop:
		// A not_found with a 404 is about the URL, not about an argument.
		return status
	}
	return body
}

// addsNothing reports whether a body only restates a status that asks for a
// retry, or fills the place of an error that the gateway had to give.
func addsNothing(body, status ruling) bool {
	switch {
	case body.Class == Stop && body.general && body.MayHaveRun:
		// It says "internal error", as any 5xx does.
		return true
	case !status.Throttle:
		return false
	case body.Class == RetrySameCall:
		return body.basis == onHint || strings.HasSuffix(fold(body.code), "unavailable")
	case body.Class == FixAndRetry && body.general:
		return true
	}
	return body.basis == onNumber
}

func isAuthStatus(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusPaymentRequired || status == http.StatusForbidden
}

// isFaultStatus reports whether a status leaves it open that the call ran,
// whatever comes with it.
func isFaultStatus(status int) bool {
	switch status {
	case http.StatusNotImplemented, http.StatusServiceUnavailable, http.StatusHTTPVersionNotSupported, statusOverloaded:
		return false
	case http.StatusRequestTimeout, statusCancelled:
		return true
	}
	return status/100 == 5
}
