package classify

import (
	"net/http"
	"strings"
)

// statusOverloaded is Anthropic's, and has spread.
const statusOverloaded = 529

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
	body := string(response.Body[:min(len(response.Body), maxJSONBytes)])
	if err := rpcErrorIn(body); err != nil && response.Error == nil {
		t.readRPCError(err, f)
	}
	t.readTexts("the HTTP body", []string{body}, f)

	wait, sent := retryAfter(response.Header)
	f.wait, f.retryAfter = max(f.wait, wait), sent
	if !f.named() {
		f.place = "the HTTP status"
	}
}

// endpointRuling returns what the endpoint's status means by itself. That
// differs from a status that a tool passes on, where a 404 is about an
// argument and not about the URL.
func (t *table) endpointRuling(f *failure) ruling {
	r, _ := t.ruleFor(statusCode(f.status))
	if r.custom {
		return r
	}
	switch f.status {
	case http.StatusServiceUnavailable, statusOverloaded:
		if f.retryAfter {
			r.Rule, r.reason = throttled, r.reason+" with Retry-After"
		}
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
	default:
		if r.Class != RetrySameCall {
			r.Rule, r.reason = stop, "the endpoint's status, which a model cannot fix"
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
	case body.Class == 0, status.custom, isAuthStatus(f.status):
		return status
	case status.Class == RetrySameCall && addsNothing(body, status):
		return status
	case f.status == http.StatusRequestEntityTooLarge && body.numeric && !body.MayHaveRun:
		return status // it says more than the -32600 that mcp-go sends with it
	case status.Class == Stop && (body.general || body.family) && body.Class != Stop:
		return status
	}
	return body
}

// addsNothing reports whether a body only restates a status that asks for a
// retry, or fills the place of an error that the gateway had to give.
func addsNothing(body, status ruling) bool {
	switch body.Class {
	case RetrySameCall:
		return status.Throttle && (body.guessed || strings.HasSuffix(fold(body.code), "unavailable"))
	case FixAndRetry:
		return status.Throttle && (body.general || body.numeric)
	}
	return body.MayHaveRun && body.general || status.Throttle && body.numeric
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
	}
	return status == http.StatusRequestTimeout || status/100 == 5
}
